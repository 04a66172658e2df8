import { median } from 'simple-statistics';
import { CallFailure } from '../../client/failure.ts';
import { listPages } from '../../client/list.ts';
import { METHOD_NOT_FOUND } from '../../client/message.ts';
import { Session } from '../../client/session.ts';
import { MeasureError } from '../../common/errors.ts';
import type { TestEnvironment } from '../../harness/environment.ts';
import type { Params } from '../../results/schema.ts';
import { getTargetProperties } from '../../targets/target.ts';
import type { MeasureContext } from '../measure.ts';
import { recordCatalogSize } from './size.ts';

type CatalogContext = MeasureContext<'catalog'>;

const MIN_TIMED_LISTINGS = 3;
/** Under a rate limit, where each listing is load that the user did not request. */
const MAX_LIMITED_LISTINGS = 10;

/** Records the size of the server's catalog and the time to list it. Returns the number of tools, if it offers tools. */
export async function measureListing(
  context: CatalogContext,
  environment: TestEnvironment,
  params: Params,
): Promise<number | undefined> {
  const { plan, resolved, recorder, scheduler, signal } = context;
  let session: Session | undefined;
  try {
    const { timeoutMs, startTimeoutMs } = plan;
    const answers = resolved.workload.session?.answers;
    session = await Session.open(environment.endpoint, { timeoutMs, startTimeoutMs, signal, answers });
    const listTools = createToolLister(context, environment, session);
    const { tools } = await listTools();
    await recordCatalogSize(context, tools, params);
    const durationsMs = await scheduler.runExclusively(() => timeListings(context, listTools));
    recorder.recordMetric('listTime', median(durationsMs) * 1000, { params, samples: durationsMs.length });
    return tools.length;
  } catch (error) {
    if (!(error instanceof CallFailure)) throw error;
    if (error.detail.code !== METHOD_NOT_FOUND || resolved.tools.length > 0)
      throw new MeasureError(error.message);
    recorder.recordInfo('not-measured', `The server offers no tools: ${error.message}`);
    return undefined;
  } finally {
    await session?.close();
  }
}

/** Each listing follows the cursors to the last page. Its duration is the sum of those of its requests. */
function createToolLister({ resolved }: CatalogContext, environment: TestEnvironment, session: Session) {
  const { rateLimit } = getTargetProperties(resolved.target);
  return async () => {
    const listing = { tools: [] as Record<string, unknown>[], durationMs: 0 };
    const onResponse = (durationMs: number) => {
      listing.durationMs += durationMs;
    };
    for await (const page of listPages(session, 'tools/list', onResponse)) {
      listing.tools = listing.tools.concat(page);
      if (rateLimit) await environment.pause(1000 / rateLimit);
    }
    return listing;
  };
}

/** Lists for one step's duration, and discards the first half as a warm-up. */
async function timeListings(
  { plan, resolved }: CatalogContext,
  listTools: () => Promise<{ durationMs: number }>,
): Promise<number[]> {
  const { rateLimit } = getTargetProperties(resolved.target);
  const maxCount = rateLimit || resolved.target.isRemote ? MAX_LIMITED_LISTINGS : Number.POSITIVE_INFINITY;
  const durationsMs: number[] = [];
  const endMs = performance.now() + plan.durationMs;
  while (
    durationsMs.length < MIN_TIMED_LISTINGS ||
    (performance.now() < endMs && durationsMs.length < maxCount)
  )
    durationsMs.push((await listTools()).durationMs);
  return durationsMs.slice(-Math.max(MIN_TIMED_LISTINGS, Math.ceil(durationsMs.length / 2)));
}
