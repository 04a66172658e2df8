import { enableEarlyOptimisation } from '../process/node-flags.ts';
import { serveRpc } from '../process/rpc-server.ts';
import { type BuiltinProxy, type ProxyOptions, startBuiltinProxy } from './builtin.ts';
import { type FaultValues, parseFaultSpec, replaceValues } from './fault-spec.ts';

const proxies = new Map<string, BuiltinProxy>();

/** Any number of built-in proxies in one process, each identified by its URL. */
const api = {
  async open(specName: string, values: FaultValues[], options: ProxyOptions): Promise<string> {
    const spec = replaceValues(parseFaultSpec(specName), (fault, index) => values[index] ?? fault.values);
    const proxy = await startBuiltinProxy(spec, options);
    proxies.set(proxy.url, proxy);
    return proxy.url;
  },
  holdResults: (url: string) => proxies.get(url)?.holdResults(),
  waitForHeldResults: (url: string, count: number) => proxies.get(url)?.waitForHeldResults(count),
  injectFault: (url: string) => proxies.get(url)?.injectFault(),
  reroute: (url: string, index: number, upstream: string) => proxies.get(url)?.reroute(index, upstream),
  async close(url: string): Promise<void> {
    const proxy = proxies.get(url);
    proxies.delete(url);
    await proxy?.close();
  },
};

export type ProxyApi = typeof api;

enableEarlyOptimisation();
serveRpc(api);
