// The main entry of undici installs a global dispatcher, which would change `fetch` in a library user's process.
// Its internal modules do not, so they are loaded directly. package.json pins the version.
import { createRequire } from 'node:module';
import type * as undici from 'undici';

const require = createRequire(import.meta.url);
// As the main entry does: adds `request`, and `connect` for proxy tunnels, to every dispatcher.
Object.assign(require('undici/lib/dispatcher/dispatcher.js').prototype, require('undici/lib/api/index.js'));

export const Agent: typeof undici.Agent = require('undici/lib/dispatcher/agent.js');
export const Client: typeof undici.Client = require('undici/lib/dispatcher/client.js');
export const EnvHttpProxyAgent: typeof undici.EnvHttpProxyAgent = require('undici/lib/dispatcher/env-http-proxy-agent.js');
export const buildConnector: typeof undici.buildConnector = require('undici/lib/core/connect.js');
export const Pool: typeof undici.Pool = require('undici/lib/dispatcher/pool.js');
export const getServerName: (host: string) => string = require('undici/lib/core/util.js').getServerName;
