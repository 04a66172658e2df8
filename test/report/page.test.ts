import { statSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { renderReport } from '../../src/report/render.ts';
import { describeWith } from '../support/programs.ts';
import { createTempDirectory } from '../support/temp-files.ts';
import { createInjectionResult, createMedian, createResult, LEGACY } from './fixtures.ts';

describeWith('chromium', 'the page', (executablePath) => {
  let browser;
  let page;
  let path;
  const requests = [];
  const consoleMessages = [];

  beforeAll(async () => {
    [path] = await renderReport([createInjectionResult()], { out: createTempDirectory() });
    browser = await chromium.launch({ executablePath });
    page = await browser.newPage({ viewport: { width: 390, height: 800 } });
    page.on('request', (request) => requests.push(request.url()));
    page.on('console', (message) => consoleMessages.push(message.text()));
    page.on('pageerror', (error) => consoleMessages.push(error.message));
    await page.goto(pathToFileURL(path).href);
  });
  afterAll(() => browser?.close());

  const expandSections = () =>
    page.$$eval('details', (all) => all.map((details) => details.toggleAttribute('open', true)));
  const listBrokenLinks = () =>
    page.$$eval('a', (links) =>
      links
        .map(({ hash }) => hash)
        .filter((hash) => document.querySelectorAll(`[id="${hash.slice(1)}"]`).length !== 1),
    );

  test('is one small file with no script, request or console message', async () => {
    expect(statSync(path).size).toBeLessThan(2 * 2 ** 20);
    expect(await page.locator('script').count()).toBe(0);
    expect(requests).toEqual([pathToFileURL(path).href]);
    expect(consoleMessages).toEqual([]);
  });

  test('shows untrusted names as text', async () => {
    expect(await page.locator('img').count()).toBe(0);
    expect(await page.locator('#latency tbody').first().innerText()).toContain(
      '<img src=x onerror=alert(1)>"\'|',
    );
    expect(await page.locator('#latency .narrow').first().textContent()).toContain('<img src=x');
  });

  test('links a cell of the matrix to its timeline, evidence and remedy', async () => {
    const remedy = page.getByText('Route by session.');
    expect(await remedy.isVisible()).toBe(false);
    await page.locator('#resilience a', { hasText: 'broken' }).first().click();
    await remedy.waitFor();
    expect(await page.locator(':target').innerText()).toMatch(
      /Timeline: round-robin.*found it broken.*Calls\s+40/s,
    );
    expect(await listBrokenLinks()).toEqual([]);
  });

  test('gives points their values on hover, and charts their legends', async () => {
    const chart = page.locator('#latency .wide').first();
    expect(await chart.locator('path > title').allTextContents()).toContain(
      `stdio@${LEGACY}, p50: 77 µs (73–81)`,
    );
    expect(await chart.locator('.role-legend-label').count()).toBe(7);
  });

  test.each([390, 1000])('overflows nowhere and clips no chart text at %d px', async (width) => {
    await page.setViewportSize({ width, height: 800 });
    await expandSections();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    const clipped = await page.$$eval('svg text', (texts) =>
      texts
        .filter((text) => {
          const [inner, outer] = [text, text.ownerSVGElement].map((item) => item.getBoundingClientRect());
          return inner.left < outer.left - 1 || inner.right > outer.right + 1;
        })
        .map((text) => text.textContent),
    );
    expect(clipped).toEqual([]);
  });

  test('draws charts with light text on a dark screen, and dark text in print', async () => {
    const getTextBrightness = () =>
      page.$eval('svg text', (text) => Number(getComputedStyle(text).fill.match(/\d+/)[0]));
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await getTextBrightness()).toBeGreaterThan(200);
    await page.emulateMedia({ media: 'print' });
    expect(await getTextBrightness()).toBeLessThan(50);
  });

  test('gives each of several results its own link targets', async () => {
    const results = [70, 90].map((us) => createResult({ metrics: [createMedian(`stdio@${LEGACY}`, us)] }));
    const [both] = await renderReport(results, { out: createTempDirectory() });
    await page.goto(pathToFileURL(both).href);
    expect(await page.locator('#median-latency tbody').innerText()).toMatch(/70 µs.*90 µs/s);
    expect(await listBrokenLinks()).toEqual([]);
  });
});
