// @module-tag slow
import { describe, expect, test } from 'vitest';
import { buildPlan } from '../../src/config/build.ts';
import { BRIDGE_NAMES } from '../../src/targets/bridges/definitions.ts';
import { checkContract } from '../../src/targets/implementations/contract-check.ts';
import { IMPLEMENTATION_NAMES, RUNTIME_NAMES } from '../../src/targets/implementations/definitions.ts';
import { PACKAGE_SETS } from '../../src/targets/package-sets.ts';
import { runMeasure } from '../measures/run-measure.ts';
import { describeWithPackages } from '../support/packages.ts';
import { describeWithPython } from '../support/python.ts';

/** Checks each target that `options` selects, and returns their names. */
async function checkTargets(options) {
  const plan = await buildPlan(options);
  const { signal } = new AbortController();
  for (const target of plan.targets) {
    await expect(checkContract(target, { ...plan, signal }), target.name).resolves.toBeUndefined();
  }
  return plan.targets.map(({ name }) => name);
}

/** The verdicts of the faults that tell a server with sessions from one without. */
async function getVerdicts(options) {
  const { result } = await runMeasure('resilience', {
    scenario: 'quick',
    fault: 'round-robin,cut',
    ...options,
  });
  expect(result.resilience.find(({ fault }) => fault === 'cut').evidence.executedTwice).toBeGreaterThan(0);
  return { result, verdicts: result.resilience.map(({ fault, verdict }) => `${fault}: ${verdict}`) };
}

describe('the servers that a run does not check', () => {
  test('follow the contract', async () => {
    expect(await checkTargets({ with: 'bare,parsed-body' })).toHaveLength(19);
  });
});

describeWithPackages(['typescript-sdk-v1'], 'the TypeScript SDK 1.x', () => {
  const implementation = 'typescript-sdk-v1';
  test('follows the contract on every transport', async () => {
    expect(await checkTargets({ implementation, with: 'sessionless' })).toHaveLength(6);
  });

  test('is compared with twins on the same SDK and on none', async () => {
    const { result, findMetric } = await runMeasure('overhead', { implementation, transport: 'http-json' });
    expect(result.targets[0].versions['@modelcontextprotocol/sdk']).toMatch(/^1\./);
    expect(findMetric('sdk').value).toBeCloseTo(
      findMetric('roundTrip').value - findMetric('transport').value,
    );
    expect(findMetric('serverPerRequest')).toBeDefined();
    expect(findMetric('inMemory')).toBeUndefined();
  });
});

describeWithPackages(['tmcp'], 'tmcp', () => {
  test('follows the contract at its own latest revisions', async () => {
    expect(await checkTargets({ implementation: 'tmcp' })).toEqual([
      'stdio@2025-06-18+tmcp',
      'stdio@2026-07-28+tmcp',
      'http-stream@2025-06-18+tmcp',
      'http-stream@2026-07-28+tmcp',
      'sse@2025-06-18+tmcp',
    ]);
  });

  test('names what it serves when asked for something else', async () => {
    await expect(buildPlan({ implementation: 'tmcp', transport: 'http-json' })).rejects.toThrow(
      /no transport "http-json" in tmcp.*Choose from: stdio, http-stream, sse/,
    );
  });
});

for (const runtime of ['bun', 'deno']) {
  describeWithPackages([runtime, 'tmcp', 'typescript-sdk-v1'], runtime, (installed) => {
    test('runs every implementation in JavaScript', async () => {
      expect(await checkTargets({ runtime })).toHaveLength(7);
      const options = {
        implementation: 'tmcp,typescript-sdk-v1',
        transport: 'http-stream',
        protocol: '2025-06-18',
      };
      expect(await checkTargets({ runtime, ...options })).toEqual([
        `http-stream@2025-06-18+tmcp+${runtime}`,
        `http-stream@2025-06-18+typescript-sdk-v1+${runtime}`,
      ]);
    });

    test('records its version, and says why event delay is missing', async () => {
      const options = { runtime, transport: 'http-stream', protocol: '2025-11-25' };
      const { result, findMetric, getFindingMessages } = await runMeasure('streaming', options);
      expect(result.targets).toMatchObject([{ runtime, variant: runtime, versions: installed.versions }]);
      expect(findMetric('droppedShare').value).toBe(0);
      expect(findMetric('eventDelayP50')).toBeUndefined();
      expect(getFindingMessages('not-measured')).toContain('monotonic clock');
    });
  });
}

describeWithPython('the Python SDK', (python) => {
  test('follows the contract on every transport', async () => {
    expect(await checkTargets({ implementation: 'python-sdk', python, protocol: '2025-11-25' })).toHaveLength(
      4,
    );
  });

  test('a session of the SDK does not survive round-robin routing', async () => {
    const options = {
      implementation: 'python-sdk',
      python,
      transport: 'http-stream',
      protocol: '2025-11-25',
    };
    const { result, verdicts } = await getVerdicts(options);
    expect(verdicts).toEqual(['none: ok', 'round-robin: broken', 'cut: degraded']);
    expect(result.targets).toMatchObject([
      { runtime: 'python', versions: { python: expect.stringMatching(/^3\./), mcp: expect.any(String) } },
    ]);
  });
});

describeWithPython(
  'FastMCP',
  (python) => {
    test('follows the contract on every transport', async () => {
      expect(await checkTargets({ implementation: 'fastmcp', python, protocol: '2025-11-25' })).toHaveLength(
        4,
      );
    });

    describeWithPackages(
      PACKAGE_SETS.map(({ name }) => name),
      'the ecosystem scenario',
      () => {
        test('has every implementation, runtime and bridge', async () => {
          const { targets, maxTimeMs } = await buildPlan({ scenario: 'ecosystem', python });
          const suffixes = new Set(targets.flatMap(({ name }) => name.split('+').slice(1)));
          const expected = [...IMPLEMENTATION_NAMES.slice(1), ...RUNTIME_NAMES.slice(1), ...BRIDGE_NAMES];
          expect(suffixes).toEqual(new Set(expected));
          expect(maxTimeMs).toBeLessThan(20 * 60_000);
        });
      },
    );
  },
  ['fastmcp'],
);
