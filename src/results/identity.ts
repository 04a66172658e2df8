import type { FailureKind } from '../client/failure.ts';
import type { Calls, Finding, Metric, Params, Result } from './schema.ts';

/** Equal for the same target, measure, name and params, regardless of the order of `params`. */
export function buildKey(names: string[], params: Params): string {
  return JSON.stringify([names, Object.entries(params).sort(([a], [b]) => (a < b ? -1 : 1))]);
}

type MetricIdentity = Pick<Metric, 'target' | 'measure' | 'name' | 'params'>;

export function buildMetricKey({ target, measure, name, params }: MetricIdentity): string {
  return buildKey([target, measure, name], params);
}

/** In the syntax of a threshold: `throughput.rate{clients=8}`. */
export function formatLabel(name: string, params: Params): string {
  const pairs = Object.entries(params).map(([key, value]) => `${key}=${value}`);
  return pairs.length === 0 ? name : `${name}{${pairs.join(',')}}`;
}

export function formatMetricLabel({ measure, name, params }: Omit<MetricIdentity, 'target'>): string {
  return formatLabel(`${measure}.${name}`, params);
}

export function formatFullLabel(metric: MetricIdentity): string {
  return `${metric.target} ${formatMetricLabel(metric)}`;
}

export function formatCommit({ git }: Pick<Result, 'git'>): string | undefined {
  return git && git.commit.slice(0, 7) + (git.dirty ? '+' : '');
}

/** Such as `3f2a9c1, 2027-01-02 17:30`, in UTC. A plus marks uncommitted changes. */
export function formatRunName(run: Pick<Result, 'git' | 'startedAt'>): string {
  return [formatCommit(run), run.startedAt.slice(0, 16).replace('T', ' ')].filter(Boolean).join(', ');
}

/** Whether the row covers one tool, flow, worker or ramp segment of a step. The step's total has its own row. */
export function isBreakdown({ params }: { params: Params }): boolean {
  return 'tool' in params || 'flow' in params || 'segment' in params || 'worker' in params;
}

export function countFailures({ failed }: Pick<Calls, 'failed'>): number {
  return Object.values(failed).reduce((sum, count) => sum + count, 0);
}

/** Calls that got no response before the timeout. */
export function countTimeouts({ failed }: { failed: Partial<Record<FailureKind, number>> }): number {
  return (failed.timeout ?? 0) + (failed.unanswered ?? 0);
}

/** The first finding of severity `error` about `target`, such as `server-exited`. */
export function findTargetError({ findings }: Result, target: string): Finding | undefined {
  return findings.find((finding) => finding.severity === 'error' && finding.target === target);
}
