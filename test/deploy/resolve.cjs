// Preloaded into the stand-in node's processes, in place of the cluster's DNS. Nothing but its Services resolves.
/* global require */
/* eslint-disable @typescript-eslint/no-require-imports -- `node -r` takes only CommonJS */
const dns = require("node:dns");
const { readFileSync } = require("node:fs");

// A Service may come after the process that calls it.
const hosts = () => JSON.parse(readFileSync(process.env.STAND_IN_HOSTS, "utf8"));

dns.lookup = (name, options, callback = options) => {
  const address = /^[\d.]+$/.test(name) ? name : hosts()[name];
  if (!address) process.nextTick(callback, new Error(`no such Service: ${name}`));
  else if (options.all) process.nextTick(callback, null, [{ address, family: 4 }]);
  else process.nextTick(callback, null, address, 4);
};
