// What a run says about a user's server: its verdict, its limit, its bottleneck and what to try next.
import { describeTargetFailure, isExpectedToSucceed } from '../../analysis/outcome.ts';
import { judgeThresholds } from '../../analysis/thresholds.ts';
import { groupBy, maxBy } from '../../common/lists.ts';
import { formatList, formatTruncatedList } from '../../common/text.ts';
import { countFailures } from '../../results/identity.ts';
import type { Finding, Metric, Result } from '../../results/schema.ts';
import {
  createList,
  createParagraph,
  createSection,
  type ListItem,
  type Section,
} from '../document/model.ts';
import { capitalize, describeParams, formatMetricValue } from '../format.ts';
import { listCaveatNotes } from '../marks.ts';
import { hasEnoughSamples } from '../precision.ts';
import { buildParamsKey, hasProcessPerSession, selectResultMetrics } from '../select.ts';
import { getBottleneckTitle, listBottlenecks } from './bottlenecks.ts';

const MAX_NAMED_FAULTS = 4;
const MAX_FAULT_REMEDIES = 2;
/** A smaller gain from the last step of a sweep shows that the rate has levelled off. */
const MIN_GROWTH_FACTOR = 1.5;

/** The part of `result` that concerns one target, with the findings about the whole run. */
function selectTarget(result: Result, name: string): Result {
  const isIncluded = ({ target = name }: { target?: string }) => target === name;
  return {
    ...result,
    metrics: result.metrics.filter(isIncluded),
    calls: result.calls.filter(isIncluded),
    resilience: result.resilience.filter(isIncluded),
    findings: result.findings.filter(isIncluded),
  };
}

const selectFindings = ({ findings }: Result, ...kinds: Finding['kind'][]) =>
  findings.filter(({ kind }) => kinds.includes(kind));

const selectSoakProblems = ({ findings }: Result) =>
  findings.filter(({ measure, kind }) => measure === 'soak' && /-(leak|drift)$/.test(kind));

function describeCalls(own: Result, name: string): string {
  const steps = own.calls.filter(isExpectedToSucceed);
  const hasError = own.findings.some(({ severity }) => severity === 'error');
  const failure = describeTargetFailure(own, name);
  if (failure) return failure;
  if (hasError || own.status !== 'complete') return 'was measured only in part';
  if (steps.some((step) => countFailures(step) > 0)) return 'failed up to 1% of its calls';
  if (steps.some(({ ok }) => ok === 0)) return 'had a step in which no call succeeded';
  return steps.length > 0 ? 'had no failed call' : 'had no error';
}

/** A predicate, such as `had no failed call and broke under round-robin`. */
function describeVerdict(result: Result, own: Result, name: string): string {
  const checks = judgeThresholds(result, result.plan.thresholds).filter(
    ({ target = name }) => target === name,
  );
  const describeChecks = (outcome: string, verb: string) => {
    const thresholds = checks.flatMap((check) => (check.outcome === outcome ? check.threshold : []));
    return thresholds.length > 0 && `${verb} ${formatList(thresholds)}`;
  };
  const describeFaults = (verdict: string, verb: string) => {
    const faults = new Set(own.resilience.flatMap((row) => (row.verdict === verdict ? row.fault : [])));
    return faults.size > 0 && `${verb} under ${formatTruncatedList([...faults], MAX_NAMED_FAULTS)}`;
  };
  const soakProblems = selectSoakProblems(own).map(({ kind }) => kind);
  const problems = [
    describeChecks('failed', 'missed'),
    describeChecks('unjudged', 'could not be judged on'),
    selectFindings(own, 'overloaded').length > 0 && 'did not sustain the requested rate',
    selectFindings(own, 'objective-unmet').length > 0 && 'met the objective at no tested load',
    describeFaults('broken', 'broke'),
    describeFaults('degraded', 'degraded'),
    soakProblems.length > 0 && `showed ${formatList(soakProblems)}`,
  ].filter((clause) => clause !== false);
  const clauses = problems.length === 0 && checks.length > 0 ? ['met every threshold'] : problems;
  return [describeCalls(own, name), ...clauses].join('; it ');
}

/** Of the step with the least load. */
function describeLatency(own: Result): string[] {
  const getLoad = ({ params }: Metric) => Number(params.rate ?? params.clients);
  const median = maxBy(selectResultMetrics(own, 'latency', 'p50'), (metric) => -getLoad(metric));
  if (!median) return [];
  const tail = selectResultMetrics(own, 'latency', 'p99')
    .filter(hasEnoughSamples)
    .find(({ params }) => buildParamsKey(params) === buildParamsKey(median.params));
  const tailClause = tail ? ` and p99 is ${formatMetricValue(tail)}` : '';
  return [
    `The median is ${formatMetricValue(median)}${tailClause}, with ${describeParams(median.params)}.`,
    ...selectFindings(own, 'no-tool-named').map(({ message }) => message),
  ];
}

/** From the strongest evidence: a capacity search, an open loop, or else the sweep of closed loops. */
function describeLimit(own: Result): string[] {
  const [capacity] = selectResultMetrics(own, 'capacity', 'rate');
  const [objective] = selectFindings(own, 'objective');
  if (capacity && capacity.value > 0)
    return [
      `It meets the objective up to ${formatMetricValue(capacity)}.`,
      ...(objective ? [objective.message] : []),
    ];
  const [openLoop] = (
    ['objective-unmet', 'objective-failed', 'objective-held', 'overloaded'] as const
  ).flatMap((kind) => selectFindings(own, kind));
  if (openLoop) return [openLoop.message];
  // Under the limit for remote servers, a rate is the benchmark's own.
  if (selectFindings(own, 'rate-limited').length > 0) return [];
  // Each further client of a stdio server has a process of its own.
  const rates = selectResultMetrics(own, 'throughput', 'rate').filter(
    (rate) => !hasProcessPerSession(own, rate) || rate.params.clients === 1,
  );
  const peak = maxBy(rates, ({ value }) => value);
  if (!peak) return [];
  const maxLoad = maxBy(rates, ({ params }) => Number(params.inFlight ?? params.clients));
  const isStillRising =
    peak === maxLoad && rates.every((rate) => rate === peak || peak.value >= MIN_GROWTH_FACTOR * rate.value);
  return [
    `Its highest rate was ${formatMetricValue(peak)}, with ${describeParams(peak.params)}.`,
    ...(isStillRising ? ['That was the highest load, so its limit may be higher.'] : []),
  ];
}

function listNextSteps(own: Result, name: string, bottlenecks: Finding[]): string[] {
  if (describeTargetFailure(own, name))
    return ['Fix the cause under Findings. The doctor command checks the server with no load.'];
  const faultRemedies = ['broken', 'degraded']
    .flatMap((verdict) => own.resilience.filter((row) => row.verdict === verdict))
    .flatMap(({ fault, remedy }) => (remedy ? { fault, remedy } : []));
  const findings = [
    ...selectFindings(
      own,
      'no-tool-named',
      'repeated-arguments',
      'rate-limited',
      'overloaded',
      'objective-unmet',
    ),
    ...bottlenecks,
    ...selectSoakProblems(own),
  ];
  const remedies = [
    ...new Set(findings.flatMap(({ remedy }) => remedy ?? [])),
    ...groupBy(faultRemedies, ({ remedy }) => remedy)
      .slice(0, MAX_FAULT_REMEDIES)
      .map((group) => `For ${formatList(group.map(({ fault }) => fault))}: ${group[0].remedy}`),
  ];
  if (remedies.length > 0) return remedies;
  return own.plan.measures.includes('capacity')
    ? ['Catch a slowdown in CI with the ab command.']
    : ['Find the highest rate that meets a latency objective with --measure capacity.'];
}

function buildTargetSection(result: Result, name: string, subject: string, id: string): Section {
  const own = selectTarget(result, name);
  // `latency` and `throughput` share a step, and each reports it.
  const bottlenecks = groupBy(listBottlenecks(own), ({ kind, remedy }) => [kind, remedy]).map(
    ([first]) => first,
  );
  const [latency, limit] = [describeLatency(own).join(' '), describeLimit(own).join(' ')];
  const hasSweep = selectResultMetrics(own, 'throughput', 'rate').length > 1;
  const items: ListItem[] = [
    { lead: 'Latency:', text: latency },
    { lead: 'Limit:', text: limit },
    ...bottlenecks.map(({ kind, message }) => ({
      lead: 'Bottleneck:',
      text: `${capitalize(getBottleneckTitle(kind) ?? kind)} (${kind}). ${message}`,
    })),
    {
      lead: 'Bottleneck:',
      text: limit && bottlenecks.length === 0 && hasSweep ? 'No cause was identified at this load.' : '',
    },
    ...listNextSteps(own, name, bottlenecks).map((text) => ({ lead: 'Try next:', text })),
  ];
  const headline = `${subject} ${describeVerdict(result, own, name)}`;
  const notes = listCaveatNotes([latency, limit]).map(createParagraph);
  return {
    kind: 'section',
    id,
    headline,
    blocks: [...createList(items.filter(({ text }) => text)), ...notes],
  };
}

export function buildVerdictSection(result: Result): Section[] {
  const names = result.targets.flatMap(({ name, reference }) => (reference ? [] : name));
  const [first] = names;
  if (first === undefined) return [];
  if (result.targets.length === 1)
    return [{ ...buildTargetSection(result, first, 'The server', 'verdict'), topic: 'Verdict' }];
  const sections = names.map((name, index) => buildTargetSection(result, name, name, `verdict-${index + 1}`));
  const verdicts = new Set(names.map((name) => describeVerdict(result, selectTarget(result, name), name)));
  const headline =
    verdicts.size === 1 ? `Each of your targets ${[...verdicts][0]}` : 'It differs between your targets';
  return [createSection('verdict', 'Verdict', headline, sections)];
}
