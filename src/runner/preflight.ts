import { sum } from 'simple-statistics';
import { type Detection, detectServer } from '../client/detect.ts';
import { hasCommand } from '../client/endpoint.ts';
import { CallFailure } from '../client/failure.ts';
import { tryListTools } from '../client/list.ts';
import { METHOD_NOT_FOUND } from '../client/message.ts';
import { getTransport } from '../client/transports/definitions.ts';
import { ContractError, MeasureError } from '../common/errors.ts';
import { toObject } from '../common/json.ts';
import { formatTruncatedList } from '../common/text.ts';
import { getRttUs } from '../harness/network.ts';
import type { Plan } from '../harness/plan.ts';
import { createStdoutNoiseFinding } from '../harness/record-step.ts';
import { getPathAndQuery, type ResolvedTarget } from '../harness/resolved-target.ts';
import { waitForStreams } from '../load/client.ts';
import { isFlow, isReplayable, listAllCalls, mapFlowSteps } from '../load/workload/entries.ts';
import { createDefaultWorkload, REFERENCE_WORKLOAD, resolveToolCall } from '../load/workload/match-tools.ts';
import type { Flow, WorkloadEntry } from '../load/workload/schema.ts';
import { runTeardown, sessionVariables } from '../load/workload/session-steps.ts';
import { createFindingRecorder, type FindingRecorder, type ResultBuilder } from '../results/builder.ts';
import { countFailures } from '../results/identity.ts';
import { explainContactFailure } from '../targets/contact-failure.ts';
import { type RunningServer, startServer } from '../targets/launcher.ts';
import { runsOnCpython } from '../targets/runtime.ts';
import {
  createReferenceTarget,
  describeTarget,
  getTargetProperties,
  type Target,
} from '../targets/target.ts';
import { CallProbeError, formatResponseSample, type ProbedEntry, probeEntry } from './probe-call.ts';

/**
 * Detects a target's transport and revision, and sends each call of the workload, before any load. Throws an
 * `InputError` for an invalid workload. Returns undefined, after recording an error finding, if the target fails.
 */
export async function runPreflight(
  plan: Plan,
  target: Target,
  builder: ResultBuilder,
  signal: AbortSignal,
): Promise<ResolvedTarget | undefined> {
  const { name } = target;
  const recorder = createFindingRecorder((finding) => builder.recordFinding({ target: name, ...finding }));
  const info = describeTarget(target);
  builder.describeTarget(info);
  const { timeoutMs, startTimeoutMs } = plan;
  const preflightStartMs = performance.now();
  let server: RunningServer | undefined;
  let detection: Detection | undefined;
  try {
    await verifyImplementation(plan, target, signal);
    server = await startServer(target, { startTimeoutMs, signal });
    const startMs = performance.now();
    detection = await detectServer(server.endpoint, {
      timeoutMs,
      startTimeoutMs,
      answers: plan.workload?.session?.answers,
      signal,
    });
    const firstContactUs = (performance.now() - startMs) * 1000;
    const { endpoint, session, redirects } = detection;
    await waitForStreams([session.listen()]);
    const probed = await probeWorkload(plan, target, detection, recorder, signal);

    const { transport, noiseLines, firstNoise } = session.diagnostics;
    const { protocol } = endpoint;
    builder.describeTarget({ ...info, transport, protocol, server: detection.server });
    if (firstNoise) recorder.recordFinding(createStdoutNoiseFinding(noiseLines, firstNoise));
    const requested = server.endpoint.protocol;
    if (requested !== 'auto' && requested !== protocol) {
      throw new MeasureError(
        `Asked for revision ${requested}, the server answered with ${protocol}. Give that as --protocol.`,
      );
    }
    const redirectedTo = redirects > 0 && !hasCommand(endpoint) ? getPathAndQuery(endpoint.url) : undefined;
    if (redirectedTo) {
      const message = `The URL redirects to ${redirectedTo.split('?')[0]}. That was measured directly, so the extra trip is not in the timings.`;
      recorder.recordInfo('redirect', message, 'Give clients the final URL.');
    }
    const { type: transportType, isDraft } = getTransport(endpoint);
    if (isDraft) {
      const message = `${transportType} is a draft of the MCP transports working group. No revision contains it, and it may change or be withdrawn.`;
      recorder.recordWarning('draft-transport', message);
    }
    const preflightMs = performance.now() - preflightStartMs;
    const isInterpreted = runsOnCpython(session.diagnostics.pid ?? server.pid);
    return {
      target,
      ...probed,
      transportType,
      protocol,
      redirectedTo,
      firstContactUs,
      preflightMs,
      isInterpreted,
    };
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof CallFailure || error instanceof MeasureError)) throw error;
    if (error instanceof ContractError) {
      const remedy = 'Correct the server or its descriptor. The requirements are in docs/server-contract.md.';
      return void recorder.recordFinding({
        kind: 'contract-violation',
        severity: 'error',
        message: error.message,
        remedy,
      });
    }
    if (error instanceof CallProbeError && plan.measures[0]) {
      const { failed } = error;
      builder
        .createRecorder(name, plan.measures[0], 0)
        .recordCalls({}, { sent: countFailures({ failed }), ok: 0, unfinished: 0, failed });
    }
    const { failed = {}, remedy } = error instanceof CallProbeError ? error : {};
    const kind =
      (['error-text', 'server-exited'] as const).find((failureKind) => failed[failureKind]) ?? 'no-answer';
    const explanation = explainContactFailure(error, server);
    recorder.recordFinding({ kind, severity: 'error', ...explanation, ...(remedy && { remedy }) });
    return undefined;
  } finally {
    await detection?.session.close();
    await server?.stop();
  }
}

/** The default implementation on Node ships with the package, whose tests run the same check. */
async function verifyImplementation(plan: Plan, target: Target, signal: AbortSignal): Promise<void> {
  if (target.kind !== 'reference' || !target.implementation) return;
  // The official client does not implement a draft transport.
  if (getTransport(target.transport).isDraft) return;
  // Imported on demand, since the official client is slow to load.
  const { checkContract } = await import('../targets/implementations/contract-check.ts');
  await checkContract(createReferenceTarget(target, target.variant), { ...plan, signal });
}

async function probeWorkload(
  plan: Plan,
  target: Target,
  { session, capabilities }: Detection,
  recorder: FindingRecorder,
  signal: AbortSignal,
) {
  const toolCalls = (plan.workload ? listAllCalls(plan.workload) : []).filter(
    ({ method }) => method === 'tools/call',
  );
  const toolNames = toolCalls.map(({ params }) => String(params[0]?.name));
  const { tools, invalidTools, failure } = await tryListTools(session, toolNames);
  if (failure && (failure.detail.code !== METHOD_NOT_FOUND || toolNames.length > 0)) {
    if (!plan.workload) throw failure;
    const message = `Tool names and annotations were not checked, since ${failure.message}`;
    recorder.recordWarning(
      'tool-list-failed',
      message,
      'Fix tools/list: hosts offer only the tools that it returns.',
    );
  }
  if (invalidTools.length > 0) {
    const message = `These tools have an invalid x-mcp-header annotation, so HTTP clients drop them: ${formatTruncatedList(invalidTools.map(({ name }) => String(name)))}.`;
    recorder.recordWarning('invalid-tools', message);
  }

  const { referenceTools, rateLimit } = getTargetProperties(target);
  const workload =
    plan.workload ?? (referenceTools ? REFERENCE_WORKLOAD : createDefaultWorkload(capabilities));
  if (rateLimit && !target.remoteRateLimit) {
    const message = `No phase exceeded --rate ${plan.ramp?.to ?? plan.rates?.at(-1) ?? plan.rate}, the warm-up included, and no closed loop ran.`;
    const remedy =
      'To warm the server at full load and measure throughput too, add --measure latency,throughput.';
    recorder.recordInfo('rate-limited', message, remedy);
  }
  if (!plan.workload && !referenceTools) {
    const names = tools.map(
      ({ name, annotations }) =>
        `${name}${toObject(annotations).readOnlyHint === true ? ' (read-only)' : ''}`,
    );
    const remedy =
      names.length > 0
        ? `To measure a tool, name one with --tool: ${formatTruncatedList(names)}.`
        : undefined;
    const message = `No tool was named, so none was called: the figures are for ${workload.calls[0]?.label}.`;
    recorder.recordInfo('no-tool-named', message, remedy);
  }
  // Every name is checked before the first tool is called.
  const resolveSteps = (flow: Flow) =>
    mapFlowSteps(flow, (call) => resolveToolCall(call, tools, invalidTools, { isStep: true }));
  const matched = workload.calls.map((entry) =>
    isFlow(entry) ? resolveSteps(entry) : resolveToolCall(entry, tools, invalidTools),
  );
  const [setup, teardown] = [workload.session?.setup, workload.session?.teardown].map(
    (flow) => flow && resolveSteps(flow),
  );

  const options = { seed: plan.seed, signal, maxRate: rateLimit };
  const entries: ProbedEntry<WorkloadEntry>[] = [];
  // An interruption must not leave behind what a flow or the setup created.
  using _abortDeferral = isReplayable(workload) ? undefined : session.deferAbort();
  const probedSetup = setup && (await probeEntry(setup, session, options));
  sessionVariables.set(session, probedSetup?.variables ?? new Map());
  try {
    for (const entry of matched) {
      signal.throwIfAborted();
      const probed = await probeEntry(entry, session, options);
      for (const probe of probed.probes) {
        recorder.recordInfo('response-sample', formatResponseSample(probe, plan.secrets));
        if (probe.call.task && !probe.isTask)
          recorder.recordWarning(
            'not-measured',
            `${probe.call.label} was called as a task, but returned its result directly.`,
          );
      }
      entries.push(probed);
    }
  } catch (error) {
    await runTeardown(session, { teardown }).catch(() => {});
    throw error;
  }
  const probedTeardown = teardown && (await probeEntry(teardown, session, options));
  const settings = workload.session && {
    ...workload.session,
    setup: probedSetup?.entry,
    teardown: probedTeardown?.entry,
  };
  return {
    workload: { ...workload, calls: entries.map(({ entry }) => entry), session: settings },
    tools,
    // The preflight connects directly.
    probeLatencyUs: Math.max(
      ...entries.map(({ probes }) => sum(probes.map(({ latencyUs }) => latencyUs + getRttUs(target)))),
    ),
    sentCounts: new Map(entries.map(({ entry, sentCount }) => [entry.label, sentCount])),
  };
}
