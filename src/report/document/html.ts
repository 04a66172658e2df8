import { TRANSPORT_NAMES } from '../../client/transports/definitions.ts';
import { BRIDGE_NAMES } from '../../targets/bridges/definitions.ts';
import { VARIANTS } from '../../targets/implementations/definitions.ts';
import { drawForPage, type PageDrawings } from '../charts/draw.ts';
import { html, Markup } from './markup.ts';
import {
  type Block,
  type Cell,
  type Chart,
  listCharts,
  type ReportDocument,
  type Section,
  type Table,
  toCell,
} from './model.ts';
import { STYLES } from './styles.ts';

/** A single file with no script, whose Content-Security-Policy forbids every request. */
export async function toHtml({ title, subtitle, blocks }: ReportDocument): Promise<string> {
  const drawings = await drawForPage(listCharts({ subtitle, blocks }));
  const navigationLinks = blocks.flatMap((block) =>
    block.kind === 'section' && block.topic ? html`<a href="#${block.id}">${block.topic}</a>` : [],
  );
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="description" content="${subtitle}">
<link rel="icon" href="data:,">
<title>${title}</title>
<style>${new Markup(STYLES)}</style>
</head>
<body>
<header><h1>${title}</h1><p>${renderInline(subtitle)}</p>${navigationLinks.length > 1 && html`<nav>${navigationLinks}</nav>`}</header>
<main>${blocks.map((block) => renderBlock(block, 2, drawings))}</main>
</body>
</html>
`.source;
}

const NO_WRAP_PATTERNS = [
  /@?\d{4}-\d\d-\d\d/.source,
  ...[...VARIANTS, ...BRIDGE_NAMES].map((variant) => RegExp.escape(`+${variant}`)),
  ...TRANSPORT_NAMES.filter((name) => name.includes('-')).map(RegExp.escape),
  // The start of a metric's params, and a number with its unit.
  /\{(?=\w+=)|\d[\d.,]{0,11} (?:[µm]?s|[KMG]?i?B|calls)\b(?:\/s)?/.source,
];
const NO_WRAP_PATTERN = new RegExp(`(${NO_WRAP_PATTERNS.join('|')})`);

/** Lines break between the parts of a target's name rather than at its hyphens. */
function renderInline(text: string): Markup {
  const parts = text.split(NO_WRAP_PATTERN).map((part, index) => {
    if (index % 2 === 0) return part;
    return html`${/^[@+{]/.test(part) && html`<wbr>`}<span class="nowrap">${part}</span>`;
  });
  return html`${parts}`;
}

function renderBlock(block: Block, level: number, drawings: PageDrawings): Markup {
  switch (block.kind) {
    case 'paragraph':
      return html`<p>${renderInline(block.text)}</p>\n`;
    case 'code':
      return html`<pre><code>${block.text}</code></pre>\n`;
    case 'list':
      return html`<ul>${block.items.map(
        ({ lead, text, tone }) =>
          html`<li class="${tone}">${lead && html`<strong>${renderInline(lead)}</strong> `}${renderInline(text)}</li>`,
      )}</ul>\n`;
    case 'table':
      return renderTable(block);
    case 'chart':
      return renderChart(block, drawings);
    case 'section':
      return renderSection(block, level, drawings);
  }
}

function renderSection(
  { id, topic, headline, collapsed, blocks }: Section,
  level: number,
  drawings: PageDrawings,
): Markup {
  const body = blocks.map((block) => renderBlock(block, level + 1, drawings));
  // The id is on the content, since browsers expand a <details> only for a link to something inside it.
  if (collapsed)
    return html`<details><summary>${headline}</summary><div id="${id}">${body}</div></details>\n`;
  const label = topic && html`<a class="topic" href="#${id}">${topic}</a>`;
  return html`<section id="${id}">${label}<h${level}>${renderInline(headline)}</h${level}>\n${body}</section>\n`;
}

function renderChart(chart: Chart, drawings: PageDrawings): Markup {
  const { wide = '', narrow = '' } = drawings.get(chart.spec) ?? {};
  return html`<figure><figcaption><strong>${chart.title}</strong> ${chart.caption}</figcaption>
<div class="wide">${new Markup(wide)}</div><div class="narrow">${new Markup(narrow)}</div></figure>\n`;
}

const MAX_REGULAR_COLUMNS = 6;

function renderTable({ columns, rows, prose, notes = [] }: Table): Markup {
  const body = rows.map((row) => {
    const [name, ...cells] = row.map((cell) => renderCell(toCell(cell)));
    return html`<tr><th scope="row">${name}</th>${cells.map((cell, index) => html`<td${prose && html` data-column="${columns[index + 1]}"`}>${cell}</td>`)}</tr>\n`;
  });
  return html`<div class="table" tabindex="0"><table class="${prose ? 'prose' : 'figures'}${columns.length > MAX_REGULAR_COLUMNS && ' dense'}">
<thead><tr>${columns.map((column) => html`<th scope="col">${renderInline(column)}</th>`)}</tr></thead>
<tbody>${body}</tbody></table></div>${notes.map((note) => html`<p class="note">${note}</p>`)}\n`;
}

function renderCell({ text, detail, tone, link, swatch }: Cell): Markup {
  const content = link ? html`<a href="#${link}">${text}</a>` : renderInline(text);
  return html`${[
    swatch && html`<i style="background:${swatch}"></i>`,
    tone ? html`<span class="${tone}">${content}</span>` : content,
    detail && html` <small>${detail}</small>`,
  ]}`;
}
