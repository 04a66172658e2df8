import { sum } from 'simple-statistics';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { sanitizeOutput } from '../../common/text.ts';
import { escapeWorkflowCommands } from './markup.ts';
import { type Block, type Cell, type Table, toCell } from './model.ts';

const LINE_WIDTH = 100;
const COLUMN_GAP = 2;
/** Any two columns fit side by side. */
const MAX_CELL_WIDTH = (LINE_WIDTH - COLUMN_GAP) / 2;

/** Plain text in 100 columns. Charts and collapsed sections are left out. */
export function toTerminal(blocks: Block[]): string {
  return escapeWorkflowCommands(blocks.flatMap(renderBlock).join('\n').replace(/^\n/, ''));
}

function wrapText(text: string, width: number): string[] {
  // A no-break space keeps each number with its unit.
  const nonBreakingText = sanitizeOutput(text)
    .replaceAll('\t', ' ')
    .replace(/(?<=\d) (?=[µmKMG]?i?[sB]\b|calls\/)/g, '\u00a0');
  return wrapAnsi(nonBreakingText, width, { hard: true }).replaceAll('\u00a0', ' ').split('\n');
}

function renderBlock(block: Block): string[] {
  switch (block.kind) {
    case 'paragraph':
    case 'code':
      return wrapText(block.text, LINE_WIDTH);
    case 'list':
      return block.items.flatMap(({ lead, text }) =>
        wrapText(lead ? `${lead} ${text}` : text, LINE_WIDTH - 2).map(
          (line, index) => (index ? '  ' : '- ') + line,
        ),
      );
    case 'table':
      return [...renderTable(block), ...(block.notes ?? []).flatMap((note) => wrapText(note, LINE_WIDTH))];
    case 'chart':
      return [];
    case 'section': {
      if (block.collapsed) return [];
      const heading = block.topic ? `${block.topic.toUpperCase()}  ${block.headline}` : block.headline;
      return ['', ...wrapText(heading, LINE_WIDTH), ...block.blocks.flatMap(renderBlock)];
    }
  }
}

interface TerminalColumn {
  width: number;
  /** The lines of each cell, the heading first. */
  cells: string[][];
}

/** From widest to narrowest. */
const LAYOUTS = [
  { wrapsHeadings: false, detailSeparator: ' ' },
  { wrapsHeadings: true, detailSeparator: ' ' },
  { wrapsHeadings: true, detailSeparator: '\n' },
] as const;
type TableLayout = (typeof LAYOUTS)[number];

function layOutColumn(
  heading: string,
  cells: Cell[],
  { wrapsHeadings, detailSeparator }: TableLayout,
  maxWidth = MAX_CELL_WIDTH,
): TerminalColumn {
  const getMaxWidth = (lines: string[]) => Math.max(1, ...lines.map((line) => stringWidth(line)));
  const body = cells.map(({ text, detail }) =>
    wrapText(detail ? `${text}${detailSeparator}(${detail})` : text, maxWidth),
  );
  const headingParts = wrapsHeadings ? heading.split(' ') : [heading];
  const width = getMaxWidth([...body.flat(), ...headingParts.flatMap((words) => wrapText(words, maxWidth))]);
  return { width, cells: [wrapText(heading, width), ...body] };
}

const fitsLineWidth = (columns: TerminalColumn[]) =>
  sum(columns.map(({ width }) => width + COLUMN_GAP)) - COLUMN_GAP <= LINE_WIDTH;

/** Shares the line among columns of text, by the square root of their longest cell, which keeps the rows short. */
function fitProseColumns(
  columns: TerminalColumn[],
  layOut: (index: number, maxWidth: number) => TerminalColumn,
) {
  const weights = columns.map(({ cells }) =>
    Math.sqrt(Math.max(...cells.map((lines) => lines.join(' ').length))),
  );
  let freeWidth = LINE_WIDTH - COLUMN_GAP * (columns.length - 1);
  return weights.map((weight, index) => {
    const column = layOut(index, Math.max(1, Math.floor((freeWidth * weight) / sum(weights.slice(index)))));
    freeWidth -= column.width;
    return column;
  });
}

/** Uses the first layout that fits. If none does, wraps text, or splits figures by columns and repeats the row names. */
function renderTable({ columns, rows, prose }: Table): string[] {
  const layOut = (index: number, layout: TableLayout, maxWidth?: number) =>
    layOutColumn(
      columns[index] ?? '',
      rows.map((row) => toCell(row[index] ?? '')),
      layout,
      maxWidth,
    );
  const layOutTable = (layout: TableLayout) => columns.map((_, index) => layOut(index, layout));
  const layout = LAYOUTS.find((each) => fitsLineWidth(layOutTable(each)));
  const [names, ...rest] =
    prose && !layout
      ? fitProseColumns(layOutTable(LAYOUTS[1]), (index, maxWidth) => layOut(index, LAYOUTS[1], maxWidth))
      : layOutTable(layout ?? LAYOUTS[1]);
  if (!names) return [];
  let part = [names];
  const parts = [part];
  for (const column of rest) {
    if (!fitsLineWidth([...part, column])) {
      part = [names];
      parts.push(part);
    }
    part.push(column);
  }
  return parts.flatMap((each) => {
    const [heading = [], ...body] = names.cells.map((_, row) => renderRow(each, row));
    return [
      ...heading,
      each.map(({ width }) => '─'.repeat(width)).join(' '.repeat(COLUMN_GAP)),
      ...body.flat(),
    ];
  });
}

function renderRow(columns: TerminalColumn[], row: number): string[] {
  const height = Math.max(...columns.map(({ cells }) => cells[row]?.length ?? 0));
  return Array.from({ length: height }, (_, line) =>
    columns
      .map(({ width, cells }) => {
        const text = cells[row]?.[line] ?? '';
        return text + ' '.repeat(Math.max(0, width - stringWidth(text)));
      })
      .join(' '.repeat(COLUMN_GAP))
      .trimEnd(),
  );
}
