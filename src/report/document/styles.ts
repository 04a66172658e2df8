/** Arimo, which PNG uses, has the widths of Arial. */
export const CHART_FONT = 'Arial, Helvetica, Arimo, sans-serif';

export const STYLES = `
:root {
  color-scheme: light dark;
  --background: #fff; --text: #1c2127; --muted: #59636e; --border: #d8dde3; --panel: #f4f6f8; --link: #0b5cad;
  --good: #0b6b45; --warning: #855600; --bad: #b3261e;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --background: #14171b; --text: #e3e7eb; --muted: #9ba5b0; --border: #343b43; --panel: #1e2329; --link: #7db8f5;
    --good: #62d0a0; --warning: #ecbd5a; --bad: #ff9088;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 56rem; margin: 0 auto; padding: 2.5rem 1rem 4rem; background: var(--background); color: var(--text);
  font: 1rem/1.55 system-ui, sans-serif; overflow-wrap: break-word;
}
h1 { margin: 0; font-size: 2rem; line-height: 1.2; }
h2 { margin: .2rem 0 1rem; font-size: 1.35rem; line-height: 1.3; }
h3, h4 { margin: 1.5rem 0 .5rem; font-size: 1.05rem; }
a { color: var(--link); }
header p, figcaption, small, .note, span.muted { color: var(--muted); }
nav { display: flex; flex-wrap: wrap; gap: .2rem 1rem; font-size: .9rem; }
main > section, details > div > section { margin-top: 2.5rem; padding-top: 1.5rem; border-top: 1px solid var(--border); }
.topic { color: var(--muted); font-size: .8rem; font-weight: 600; letter-spacing: .06em; text-decoration: none; text-transform: uppercase; }
.nowrap { white-space: nowrap; }
@media (min-width: 601px) { :is(h2, h3, p, li, td) wbr { display: none; } }
ul { padding: 0; list-style: none; }
li { margin: .6rem 0; padding-left: .8rem; border-left: 3px solid var(--tone, var(--border)); }
li.warning, li.bad, li.muted { font-size: .9rem; white-space: pre-line; }
.good { --tone: var(--good); } .warning { --tone: var(--warning); } .bad { --tone: var(--bad); }
span.good, span.warning, span.bad { color: var(--tone); font-weight: 600; }
span a { color: inherit; }
pre { padding: .8rem 1rem; border-radius: 6px; background: var(--panel); font-size: .85rem; white-space: pre-wrap; }
figure { margin: 1.5rem 0; }
figcaption { margin-bottom: .5rem; font-size: .875rem; }
figcaption strong { display: block; color: var(--text); font-size: 1rem; }
svg { display: block; max-width: 100%; height: auto; font-family: ${CHART_FONT}; }
.narrow { display: none; }
.table {
  margin: 1rem 0 .5rem; overflow-x: auto;
  /* A shadow at the edge, until the table has been scrolled to its end. */
  background: linear-gradient(var(--background) 0 0) right / 1rem 100% no-repeat local,
    linear-gradient(to right, transparent, var(--border)) right / 1rem 100% no-repeat scroll;
}
table { width: 100%; border-collapse: collapse; font-size: .875rem; line-height: 1.35; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem .5rem; border-bottom: 1px solid var(--border); text-align: left; vertical-align: top; }
th:first-child { padding-left: 0; }
thead th { color: var(--muted); font-weight: 600; vertical-align: bottom; }
tbody th { font-weight: 500; }
.figures td, .figures thead th + th { text-align: right; }
.figures { width: auto; min-width: min(100%, 40rem); }
.dense { width: 100%; font-size: .75rem; }
.dense :is(th, td) { padding-inline: .25rem; }
.dense th:first-child { min-width: 7rem; }
.dense thead th { font-weight: 400; }
.figures td { white-space: nowrap; }
.figures th:first-child { position: sticky; left: 0; max-width: 19rem; background: var(--background); }
small { display: block; font-size: .75rem; font-weight: 400; }
.prose th:first-child { width: 30%; }
[id$="decision"] .prose th:first-child { width: 16%; }
[id$="decision"] td:last-of-type { width: 30%; }
[id$="decision"] td:first-of-type { width: 19%; font-weight: 700; }
th:first-child:has(i) { padding-left: 1rem; }
th i { float: left; width: .6rem; height: .6rem; margin: .3em 0 0 -1rem; border-radius: 2px; print-color-adjust: exact; }
.note { margin: .2rem 0; font-size: .8rem; }
details { margin: .5rem 0; }
summary { color: var(--link); cursor: pointer; }
details > div { scroll-margin-top: 2.5rem; }
@media screen and (max-width: 600px) {
  h1 { font-size: 1.6rem; }
  h2 { font-size: 1.15rem; }
  .wide { display: none; }
  .narrow { display: block; }
  table { font-size: .8rem; }
  th, td { padding-inline: .3rem; }
  .figures th:first-child { max-width: 9rem; }
  .prose thead { display: none; }
  .prose, .prose tbody, .prose tr, .prose td, .prose th:first-child { display: block; width: auto !important; }
  .prose tr { padding: .5rem 0; border-bottom: 1px solid var(--border); }
  .prose th, .prose td { padding-block: 0; border: 0; }
  .prose th { font-weight: 600; }
  .prose td { padding-left: 1rem; }
  .prose td:not(:empty)::before { content: attr(data-column) ": "; color: var(--muted); font-weight: 400; }
}
@media print {
  html { font-size: 12px; }
  body { max-width: none; padding: 0; }
  nav { display: none; }
  figure, tr, li, pre { break-inside: avoid; }
  h2, h3, .topic, summary { display: block; break-after: avoid; }
  summary { margin-top: 1rem; color: inherit; font-weight: 600; }
  details::details-content { content-visibility: visible; }
  .table { overflow: visible; }
}
`;
