// No test may reach the hosts of releases, also when conda or apt fails. Processes that tests start inherit this.
process.env.WATCHBILL_MIRROR ||= "off";
