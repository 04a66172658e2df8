import type { TopLevelSpec } from 'vega-lite';
import type { CaveatKind } from '../../results/findings.ts';

// The document model holds plain text and data. Only the renderers produce markup, and they escape every string.

export type Tone = 'good' | 'warning' | 'bad' | 'muted';

export interface Cell {
  text: string;
  /** Shown smaller, after the text: an interval, for instance. */
  detail?: string;
  tone?: Tone;
  /** Present, even if empty, on a figure. `text` has the mark of the most serious. */
  caveats?: CaveatKind[];
  /** The id of the section that explains this cell. */
  link?: string;
  /** The colour that the charts give to this row. */
  swatch?: string;
}

export interface Table {
  kind: 'table';
  /** The first column names the row. */
  columns: string[];
  rows: (Cell | string)[][];
  /** Cells contain text, which is left-aligned and may wrap, rather than numbers. */
  prose?: boolean;
  notes?: string[];
}

export interface Chart {
  kind: 'chart';
  /** Unique in its document, and safe as a file name. */
  id: string;
  title: string;
  caption?: string;
  /**
   * One view, with no width. Its `description` channel is what a mark shows on hover. Charts that differ only in
   * their `datasets` are compiled once.
   */
  spec: TopLevelSpec;
}

export interface ListItem {
  /** Shown in bold, before the text. */
  lead?: string;
  text: string;
  tone?: Tone;
}

export interface Section {
  kind: 'section';
  id: string;
  /** The topic, where the headline states a finding. */
  topic?: string;
  headline: string;
  /** Rendered as a closed `<details>` element. */
  collapsed?: boolean;
  /** The date, machine and workload of its figures, for standalone charts. */
  source?: string;
  blocks: Block[];
}

export type Block =
  | { kind: 'paragraph'; text: string }
  | { kind: 'code'; text: string }
  | { kind: 'list'; items: ListItem[] }
  | Table
  | Chart
  | Section;

export interface ReportDocument {
  title: string;
  subtitle: string;
  blocks: Block[];
}

export const createParagraph = (text: string): Block => ({ kind: 'paragraph', text });

/** No block when `items` is empty. */
export const createList = (items: ListItem[]): Block[] => (items.length > 0 ? [{ kind: 'list', items }] : []);

/** No block when `rows` is empty. */
export function createProseTable(columns: string[], rows: Table['rows'], notes?: string[]): Table[] {
  return rows.length > 0 ? [{ kind: 'table', prose: true, columns, rows, notes }] : [];
}

export function createSection(id: string, topic: string, headline: string, blocks: Block[]): Section {
  return { kind: 'section', id, topic, headline, blocks };
}

/** No section when `blocks` is empty. */
export function createCollapsedSection(id: string, headline: string, blocks: Block[]): Section[] {
  return blocks.length > 0 ? [{ kind: 'section', id, headline, collapsed: true, blocks }] : [];
}

export const toCell = (cell: Cell | string): Cell => (typeof cell === 'string' ? { text: cell } : cell);

export type SourcedChart = Chart & { source: string };

/** Each chart with the source of the nearest section that has one, or else the document's subtitle. */
export function listCharts({ blocks, subtitle }: Omit<ReportDocument, 'title'>): SourcedChart[] {
  return blocks.flatMap((block) => {
    if (block.kind === 'section') return listCharts({ ...block, subtitle: block.source ?? subtitle });
    return block.kind === 'chart' ? [{ ...block, source: subtitle }] : [];
  });
}
