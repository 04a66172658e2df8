// One client, in a process of its own, that sends a small call right behind a call with a large response.
import { median } from 'simple-statistics';
import type { Endpoint } from '../../client/endpoint.ts';
import { createRequest } from '../../client/request.ts';
import { Session, type SessionOptions } from '../../client/session.ts';
import { getErrorMessage, MeasureError } from '../../common/errors.ts';
import { toObject } from '../../common/json.ts';
import { serveRpc } from '../../process/rpc-server.ts';

/** A median needs 20 calls. */
const MIN_SAMPLE_COUNT = 24;

let session: Session | undefined;
let callCount = 0;

/** Resolves to the latency in microseconds, if the tool's result is one text that passes `isExpected`. */
function timeCall(name: string, args: Record<string, unknown>, isExpected: (text: string) => boolean) {
  return new Promise<number>((resolve, reject) => {
    const fail = (problem: string) => reject(new MeasureError(`A call of ${name} failed: ${problem}`));
    session?.send(createRequest('tools/call', { name, arguments: args }), {
      onResult({ content }, { writtenAtMs, receivedAtMs }) {
        const { text } = toObject([content].flat()[0]);
        if (typeof text === 'string' && isExpected(text)) resolve(1000 * (receivedAtMs - writtenAtMs));
        else fail('its result is not the expected text');
      },
      onFailure: ({ message }) => fail(message),
    });
  });
}

function timeSmallCall(): Promise<number> {
  const text = String(++callCount).padEnd(64, 'x');
  return timeCall('echo', { text }, (echoed) => echoed === text);
}

const api = {
  /** Returns the server's process id, if the session has its own. */
  async openSession(endpoint: Endpoint, options: SessionOptions): Promise<number | undefined> {
    session = await Session.open(endpoint, options).catch((error) => {
      throw new MeasureError(`The session did not open: ${getErrorMessage(error)}`);
    });
    return session.diagnostics.pid;
  },

  /** Medians over at least `durationMs`. Without `largeBytes`, each small call is sent alone. */
  async timeCalls(durationMs: number, largeBytes?: number) {
    const samples: [largeUs: number, smallUs: number][] = [];
    const endMs = performance.now() + durationMs;
    while (performance.now() < endMs || samples.length < MIN_SAMPLE_COUNT) {
      const large =
        largeBytes === undefined
          ? 0
          : timeCall('bytes', { size: largeBytes }, ({ length }) => length === largeBytes);
      samples.push(await Promise.all([large, timeSmallCall()]));
    }
    return {
      largeUs: median(samples.map(([largeUs]) => largeUs)),
      smallUs: median(samples.map(([, smallUs]) => smallUs)),
      sampleCount: samples.length,
    };
  },

  closeSession: async () => session?.close(),
};

export type HeadOfLineApi = typeof api;

serveRpc(api);
