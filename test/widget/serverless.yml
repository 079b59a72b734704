service: widgets
functions:
  widget:
    handler: functions/widget.ts
