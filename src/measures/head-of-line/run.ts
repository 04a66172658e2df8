import { addAbortListener } from 'node:events';
import { ENTRY_POINTS } from '../../common/entry-points.ts';
import { resolveEndpoint } from '../../harness/resolved-target.ts';
import { pinToSeparateCores } from '../../process/cpu-affinity.ts';
import { DRIVER_FLAGS } from '../../process/node-flags.ts';
import { spawnRpcChild } from '../../process/rpc-child.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { Measure } from '../measure.ts';
import type { HeadOfLineApi } from './client-main.ts';

const AUTO_WARMUP_MS = 1500;

export const measure: Measure<'head-of-line'> = {
  estimateMs: ({ durationMs, headOfLine }) => 3000 + headOfLine.sizesBytes.length * (1000 + durationMs),

  async run({ plan, resolved, recorder, signal, openEnvironment }) {
    if (!getTargetProperties(resolved.target).referenceTools) {
      const message = "Head-of-line blocking is not applicable: it needs the reference servers' bytes tool.";
      return recorder.recordInfo('not-measured', message);
    }
    const { timeoutMs, startTimeoutMs, durationMs } = plan;
    await using environment = await openEnvironment(resolved);
    await using child = spawnRpcChild<HeadOfLineApi>(ENTRY_POINTS.headOfLine, { nodeFlags: DRIVER_FLAGS });
    using _ = addAbortListener(signal, () => void child.api.closeSession().catch(() => {}));
    const { api } = child;
    const endpoint = resolveEndpoint(environment.server.endpoint, resolved);
    const serverPid =
      (await api.openSession(endpoint, { timeoutMs, startTimeoutMs })) ?? environment.server.pid;
    // Pairs, so that HTTP/1.1 opens its second connection.
    await api.timeCalls(plan.warmupMs === 'auto' ? AUTO_WARMUP_MS : plan.warmupMs, 0);
    await using _pins = await pinToSeparateCores(Number(child.pid), serverPid ? [serverPid] : []);
    const alone = await api.timeCalls(durationMs / 2);
    recorder.recordCalls({}, { sent: alone.sampleCount, ok: alone.sampleCount, unfinished: 0, failed: {} });
    recorder.recordMetric('aloneP50', alone.smallUs, { samples: alone.sampleCount });
    for (const bytes of plan.headOfLine.sizesBytes) {
      await api.timeCalls(0, bytes);
      const { smallUs, largeUs, sampleCount } = await api.timeCalls(durationMs, bytes);
      const params = { bytes };
      recorder.recordCalls(params, { sent: 2 * sampleCount, ok: 2 * sampleCount, unfinished: 0, failed: {} });
      recorder.recordMetric('p50', smallUs, { params, samples: sampleCount });
      recorder.recordMetric('largeP50', largeUs, { params, samples: sampleCount });
    }
    await api.closeSession();
  },
};
