import { z } from 'zod';
import { formatTruncatedList } from '../../common/text.ts';
import { formatQuantity } from '../../common/units.ts';
import { getMeasureDefinition } from '../../measures/definitions.ts';
import { getRoundValues } from '../../results/rounds.ts';
import type { Result } from '../../results/schema.ts';
import { createParagraph, createProseTable, createSection, type Section } from '../document/model.ts';
import { formatCount } from '../format.ts';
import { createTargetCell } from '../tables.ts';
import { buildFindingSummary, isResponseSample } from './findings.ts';

export const formatStartTime = ({ startedAt }: Result): string =>
  `${startedAt.slice(0, 16).replace('T', ' ')} UTC`;

function formatMachine({ machine }: Result): string {
  const memory = formatQuantity(machine.memoryBytes, 'bytes');
  return `${machine.cpuModel}, ${formatCount(machine.cores, 'core')}, ${memory}, ${machine.os} ${machine.arch}`;
}

const storedWorkloadSchema = z.object({ calls: z.array(z.object({ label: z.string() })) });

function formatWorkload({ plan, targets }: Result): string {
  const labels = storedWorkloadSchema.safeParse(plan.workload).data?.calls.map(({ label }) => label);
  const defaults = targets.map(({ reference }) => (reference ? 'echo' : 'tools/list'));
  return formatTruncatedList([...new Set(labels ?? defaults)], 5);
}

function formatRates({ rate = 0, rates, ramp }: Result['plan']): string {
  if (ramp) return `${ramp.from} to ${ramp.to} calls/s over ${formatQuantity(ramp.durationMs * 1000, 'us')}`;
  return rates ? `${rates.join(', ')} calls/s` : formatQuantity(rate, 'calls/s', 6);
}

/** From the metrics, since `plan.rounds` can include rounds that an interrupted run did not finish. */
export function formatRoundCount({ metrics, profiles = [] }: Result): string {
  const rounds = metrics.reduce((max, metric) => Math.max(max, getRoundValues(metric).length), 0);
  if (rounds === 0) return profiles.length > 0 ? 'profiled once' : 'no figures';
  return rounds === 1 ? '1 round, so exploratory' : `${rounds} rounds, 95% intervals`;
}

/** The date, machine, workload and round count of `measures`, in one line. */
export function formatSource(result: Result, measures: string[] = result.plan.measures): string {
  const sentWorkload =
    measures.some((measure) => !getMeasureDefinition(measure)?.ignoresWorkload) ||
    result.targets.every(({ reference }) => !reference);
  const calls = sentWorkload ? [`calling ${formatWorkload(result)}`] : [];
  const connection = listConnectionSettings(result).map(([, text]) => text);
  return [
    formatStartTime(result),
    formatMachine(result),
    ...calls,
    ...connection,
    formatRoundCount(result),
  ].join(' · ');
}

function listConnectionSettings({ targets }: Result): [string, string][] {
  const serving = targets.flatMap(({ tls, http2 }) => [
    ...(tls ? ['TLS'] : []),
    ...(http2 ? ['HTTP/2'] : []),
  ]);
  const networks = targets.flatMap(({ network }) => {
    if (!network) return [];
    const jitter = network.jitterMs ? ` ± ${formatQuantity(network.jitterMs * 1000, 'us')}` : '';
    const bandwidth = network.bytesPerSecond
      ? ` at ${formatQuantity(network.bytesPerSecond, 'bytes/s')}`
      : '';
    return `RTT ${formatQuantity(network.rttMs * 1000, 'us')}${jitter}${bandwidth}`;
  });
  const settings = Object.entries({ 'Served with': serving, 'Emulated network': networks });
  return settings
    .filter(([, texts]) => texts.length > 0)
    .map(([name, texts]) => [name, [...new Set(texts)].join(', ')]);
}

export function listRunSettings(result: Result): [string, string][] {
  const { plan, git, versions } = result;
  return [
    ['Started', formatStartTime(result)],
    ['Status', `${result.status}, after ${formatQuantity(result.elapsedUs, 'us')}`],
    ['Machine', formatMachine(result)],
    ...Object.entries(versions),
    ...(git ? [['Commit', git.commit + (git.dirty ? ', with changes' : '')] as [string, string]] : []),
    [
      'Scenario',
      `${plan.scenario}: ${formatCount(plan.rounds, 'round')}, steps of ${plan.hasAutomaticDuration === true ? 'at least ' : ''}${formatQuantity(plan.durationMs * 1000, 'us')}, seed ${plan.seed}`,
    ],
    ...(plan.rate ? [['Rate', formatRates(plan)] as [string, string]] : []),
    ...listConnectionSettings(result),
    ['Workload', `${formatWorkload(result)} (hash ${plan.workloadHash})`],
  ];
}

/** A result without `plan.maxTimeMs` was stored by a release that measured one target at a time. */
function describeSchedule({ plan, targets }: Result): string {
  const order =
    plan.maxTimeMs === undefined
      ? ', and its targets are measured one after the other'
      : ', and its targets are measured in interleaved slices, so that a disturbance affects them alike';
  return `Each round starts afresh every server that the benchmark controls${targets.length > 1 ? order : ''}.`;
}

const FIGURE_NOTE =
  'A figure is the mean over rounds: geometric for times and rates, arithmetic for counts, slopes and differences. ' +
  'The range beside it, and the whisker in a chart, is its 95% Student t interval. ' +
  'Percentiles from p90 up, and maxima, are taken from the calls of all rounds, and their range is that of the rounds. ' +
  'Failed calls are counted apart and enter neither latency nor throughput.';

const COMPARISON_NOTE =
  'Targets are compared round by round: a ratio is the geometric mean of the ratios of the rounds, and a difference is the mean of their differences. ' +
  'Only targets of one server, revision and client count are ranked. There is no clear difference when the 95% interval of their ratio contains 1.';

/** Also lists the findings of `omittedMeasures`, which have no section. */
export function buildMethodSection(result: Result, omittedMeasures: string[]): Section {
  const targets = result.targets.map(({ name, transport, protocol, server }) => [
    createTargetCell(result, name),
    transport ?? '',
    protocol ?? '',
    server ? `${server.name} ${server.version}` : '',
  ]);
  const findings = result.findings.filter((finding) =>
    finding.measure
      ? omittedMeasures.includes(finding.measure) && finding.severity !== 'error'
      : finding.severity === 'info' && !isResponseSample(finding),
  );
  return createSection('method', 'Method', 'How this was measured, and how to repeat it', [
    createParagraph(`${describeSchedule(result)} ${FIGURE_NOTE}`),
    ...(result.targets.length > 1 ? [createParagraph(COMPARISON_NOTE)] : []),
    ...buildFindingSummary('method', findings),
    ...createProseTable(['Target', 'Transport', 'Revision', 'Server'], targets),
    ...createProseTable(['Set-up', 'This run'], listRunSettings(result)),
    { kind: 'code', text: result.command },
  ]);
}
