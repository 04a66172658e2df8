import { resolvePackagePath } from './package.ts';

/** The compiled modules that run as child processes or threads. `tsc` does not check these paths, so a test does. */
export const ENTRY_POINTS = {
  cli: resolvePackagePath('dist/src/cli/main.js'),
  driver: resolvePackagePath('dist/src/load/driver-main.js'),
  timerThread: resolvePackagePath('dist/src/load/precise-timer-thread.js'),
  proxy: resolvePackagePath('dist/src/proxy/proxy-main.js'),
  networkEmulator: resolvePackagePath('dist/src/proxy/network/emulator-main.js'),
  deadlineThread: resolvePackagePath('dist/src/proxy/network/deadline-thread.js'),
  resilienceClients: resolvePackagePath('dist/src/measures/resilience/clients/main.js'),
  headOfLine: resolvePackagePath('dist/src/measures/head-of-line/client-main.js'),
  sdkClient: resolvePackagePath('dist/src/measures/sdk-clients/clients/main.js'),
  witness: resolvePackagePath('dist/src/measures/throughput/witness-main.js'),
  inProcessOverhead: resolvePackagePath('dist/src/measures/overhead/in-process-main.js'),
};
