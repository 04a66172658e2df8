import { createRequire } from 'node:module';
import stringWidth from 'string-width';
import * as vega from 'vega';
import { type Config, compile, type TopLevelSpec } from 'vega-lite';
import wrapAnsi from 'wrap-ansi';
import { groupBy } from '../../common/lists.ts';
import { sanitizeOutput } from '../../common/text.ts';
import type { Chart, SourcedChart } from '../document/model.ts';
import { CHART_FONT } from '../document/styles.ts';
import { listCaveatNotes } from '../marks.ts';

/** The values of Vega signals, so that one view draws both layouts. */
type ChartLayout = Record<'width' | 'fontPx' | 'legendColumns' | 'labelLength', number>;

const WIDE_LAYOUT: ChartLayout = { width: 860, fontPx: 13, legendColumns: 3, labelLength: 46 };
const NARROW_LAYOUT: ChartLayout = { width: 358, fontPx: 10, legendColumns: 1, labelLength: 34 };

/** Fits DejaVu Sans, the Linux fallback for Arial, which is 20% wider. */
const CHARACTER_WIDTH_EM = 0.64;
const BOLD_WIDTH_FACTOR = 1.1;

// Without a canvas, Vega assumes 0.8 em per character, which leaves little plot area on a phone.
const { textMetrics } = vega as unknown as { textMetrics: { width: unknown } };
textMetrics.width = (item: { fontSize: number; fontWeight?: string }, text: unknown) =>
  CHARACTER_WIDTH_EM *
  (item.fontWeight === 'bold' ? BOLD_WIDTH_FACTOR : 1) *
  item.fontSize *
  stringWidth(String(text));

function buildTheme(textColour: string): Config {
  const fontPx = { expr: 'fontPx' };
  const labels = { labelColor: textColour, labelFontSize: fontPx, labelLimit: 0 };
  const titles = { titleColor: textColour, titleFontSize: fontPx, titleFontWeight: 'normal' } as const;
  return {
    font: CHART_FONT,
    view: { stroke: null },
    title: {
      color: textColour,
      anchor: 'start',
      fontSize: WIDE_LAYOUT.fontPx + 3,
      offset: 12,
      subtitleColor: '#59636e',
      subtitlePadding: 6,
      subtitleLineHeight: 16,
    },
    text: { color: textColour, fontSize: fontPx },
    rule: { color: textColour },
    tick: { color: textColour },
    axis: { ...labels, ...titles, titlePadding: 8, domain: false, ticks: false, labelPadding: 6 },
    axisQuantitative: { gridColor: textColour, gridOpacity: 0.12, labelSeparation: 6, labelFlush: false },
    axisDiscrete: { labelExpr: "truncate(datum.label, labelLength, 'center')" },
    legend: {
      ...labels,
      ...titles,
      orient: 'bottom',
      columns: { expr: 'legendColumns' },
      rowPadding: 4,
      symbolOpacity: 1,
    },
  } as Config;
}

/** Themed, and in the wide layout. */
function completeSpec(spec: TopLevelSpec, textColour: string): TopLevelSpec {
  const { width, ...params } = WIDE_LAYOUT;
  const fullSpec = {
    $schema: 'https://vega.github.io/schema/vega-lite/v6.json',
    ...spec,
    width,
    params: Object.entries(params).map(([name, value]) => ({ name, value })),
    autosize: { type: 'fit-x', contains: 'padding' },
    config: vega.mergeConfig(buildTheme(textColour) as vega.Config, (spec.config ?? {}) as vega.Config),
  };
  return sanitizeStrings(fullSpec) as TopLevelSpec;
}

/** A deep copy without control characters, which XML cannot represent. */
function sanitizeStrings<T>(data: T): T {
  return JSON.parse(JSON.stringify(data), (_, value) =>
    typeof value === 'string' ? sanitizeOutput(value) : value,
  );
}

const SUBTITLE_WIDTH = 110;

/** A self-contained spec, with the chart's caption, caveat legend and source in its subtitle. */
export function buildStandaloneSpec({ spec, title, caption = '', source }: SourcedChart): TopLevelSpec {
  const notes = listCaveatNotes([JSON.stringify(spec.data ?? {})])
    .filter((note) => !caption.includes(note))
    .join(' ');
  const paragraphs = [caption.trim(), notes && `Some of these figures have caveats. ${notes}`, source];
  const subtitle = wrapAnsi(paragraphs.filter(Boolean).join('\n'), SUBTITLE_WIDTH).split('\n');
  const titledSpec = { ...spec, title: { text: title, subtitle }, background: '#fff', padding: 16 };
  return completeSpec(titledSpec, '#1c2127');
}

const createView = (spec: TopLevelSpec) =>
  new vega.View(vega.parse(compile(spec).spec), { renderer: 'none' });

export const drawSvg = (spec: TopLevelSpec): Promise<string> => renderView(createView(spec));

async function renderView(view: vega.View): Promise<string> {
  const svg = await view.toSVG();
  return (
    svg
      // A <title> shows on hover with no script.
      .replace(/<(path|line) aria-label="([^"]*)"([^>]*)\/>/g, '<$1$3><title>$2</title></$1>')
      // Invisible frames, default attributes and excess decimals are a third of Vega's output.
      .replace(
        /<path class="(?:back|fore)ground"(?![^>]* (?:fill|stroke)=)[^>]*>| (?:fill-)?opacity="1"| role="graphics-[^"]*" aria-roledescription="[^"]*"(?! aria-label)/g,
        '',
      )
      .replace(/ (?:d|transform|x2|y2)="[^"]*"/g, (geometry) => geometry.replace(/(\.\d\d)\d+/g, '$1'))
  );
}

/** A phone cannot hover. The clip paths get ids of their own, since the wide layout comes from the same view. */
function toPhoneSvg(svg: string): string {
  return svg
    .replace(/<title>[^<]*<\/title>/g, '')
    .replace(/(?<=<clipPath id="|clip-path="url\(#)/g, 'narrow-');
}

export type PageDrawings = Map<Chart['spec'], { wide?: string; narrow?: string }>;

/**
 * Draws two layouts of each chart, since a scaled-down wide chart is unreadable on a phone. Text inherits the page's
 * colour and the font of its style sheet. Compiling takes longer than drawing, so equal specs share a view.
 */
export async function drawForPage(charts: Chart[]): Promise<PageDrawings> {
  const drawings: PageDrawings = new Map();
  const groups = groupBy(charts, ({ spec }) => ({ ...spec, datasets: undefined }));
  for (const group of groups) {
    const view = createView(
      completeSpec(
        { ...group[0].spec, datasets: undefined, background: 'transparent', padding: 2 },
        'currentColor',
      ),
    );
    const drawLayout = (layout: ChartLayout) => {
      for (const [name, value] of Object.entries(layout)) view.signal(name, value);
      return Array.fromAsync(group, async ({ spec }) => {
        for (const [name, values] of Object.entries(spec.datasets ?? {}))
          view.data(name, sanitizeStrings(values));
        return (await renderView(view)).replaceAll(` font-family="${CHART_FONT}"`, '');
      });
    };
    const [wide, narrow] = [await drawLayout(WIDE_LAYOUT), await drawLayout(NARROW_LAYOUT)];
    for (const [index, { spec }] of group.entries())
      drawings.set(spec, { wide: wide[index], narrow: toPhoneSvg(narrow[index] ?? '') });
  }
  return drawings;
}

/** At twice the size, in a font that ships with the package, since a CI image may have none. */
export async function drawPng(svg: string): Promise<Buffer> {
  const { renderAsync } = await import('@resvg/resvg-js');
  const { resolve } = createRequire(import.meta.url);
  const fontFiles = ['400Regular', '700Bold'].map((weight) =>
    resolve(`@expo-google-fonts/arimo/${weight}/Arimo_${weight}.ttf`),
  );
  const image = await renderAsync(svg, {
    fitTo: { mode: 'zoom', value: 2 },
    font: { loadSystemFonts: false, fontFiles },
  });
  return image.asPng();
}
