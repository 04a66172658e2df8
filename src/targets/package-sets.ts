import { SDK_CLIENT_PACKAGES } from '../measures/sdk-clients/definition.ts';
import { BRIDGES, toPackageSet } from './bridges/definitions.ts';
import { IMPLEMENTATIONS, RUNTIMES } from './implementations/definitions.ts';
import type { PackageSet } from './package-cache.ts';

/** The modes of a bridge share its package. */
const BRIDGE_SETS = new Map(BRIDGES.map((bridge) => [bridge.packageName, toPackageSet(bridge)]));
const DESCRIPTORS: readonly Partial<PackageSet>[] = [
  ...IMPLEMENTATIONS,
  ...RUNTIMES,
  ...BRIDGE_SETS.values(),
  SDK_CLIENT_PACKAGES,
];

/** What the `install` command offers: every descriptor that names npm packages. */
export const PACKAGE_SETS = DESCRIPTORS.filter(
  (descriptor): descriptor is PackageSet => !!descriptor.packages,
);
