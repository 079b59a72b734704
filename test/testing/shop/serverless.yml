service: shop
functions:
  site:
    handler: functions/site.ts
  site-check:
    handler: functions/site-check.ts
  extra:
    handler: functions/extra.ts
