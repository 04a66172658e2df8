import type { Socket } from 'node:net';
import type { DeadlineQueue } from './deadline-queue.ts';
import type { NetworkPath } from './path.ts';

/** The bytes that all connections of one process hold. */
export interface MemoryBudget {
  queuedBytes: number;
  maxBytes: number;
}

/** Cumulative over a link's connections. */
export interface LinkStats {
  connectionCount: number;
  deliveryCount: number;
  /** The sum of the times by which deliveries were late. */
  totalLagMs: number;
  /** How often the emulator's own limits on memory, and no receiver or bandwidth, paused a sender. */
  throttleCount: number;
}

export interface PipeContext {
  queue: DeadlineQueue;
  budget: MemoryBudget;
  stats: LinkStats;
}

/** A receiver with this much unread data pauses the sender, as a full TCP window does. */
const MAX_UNREAD_BYTES = 2 ** 20;

/** Carries the bytes, the FIN and the reset of one direction of a connection, in order. */
export class DelayedPipe {
  readonly #source: Socket;
  readonly #destination: Socket;
  readonly #path: NetworkPath;
  readonly #context: PipeContext;
  readonly #opensAtMs: number;
  #lastDueAtMs = 0;
  #queuedBytes = 0;

  /** Nothing leaves `source` before `opensAtMs`, or arrives before what `runOnArrival` has scheduled. */
  constructor(source: Socket, destination: Socket, path: NetworkPath, context: PipeContext, opensAtMs = 0) {
    this.#source = source;
    this.#destination = destination;
    this.#path = path;
    this.#context = context;
    this.#opensAtMs = opensAtMs;
    source.on('data', (chunk: Buffer) => this.#forwardChunk(chunk));
    source.on('end', () => this.runOnArrival(() => destination.end()));
    source.on('error', () => this.runOnArrival(() => resetSocket(destination)));
  }

  /** Runs `action` when a segment of `byteCount` bytes that is sent at `sentAtMs` arrives. */
  runOnArrival(action: () => void, byteCount = 0, sentAtMs = performance.now()): void {
    const { queue, stats } = this.#context;
    const arrivesAtMs = this.#path.transmit(Math.max(sentAtMs, this.#opensAtMs), byteCount);
    const dueAtMs = Math.max(this.#lastDueAtMs, arrivesAtMs);
    this.#lastDueAtMs = dueAtMs;
    queue.schedule(dueAtMs, () => {
      stats.deliveryCount++;
      stats.totalLagMs += performance.now() - dueAtMs;
      action();
    });
  }

  #forwardChunk(chunk: Buffer): void {
    const sentAtMs = performance.now();
    const { maxPartBytes } = this.#path;
    this.#countBytes(chunk.length);
    for (let offset = 0; offset < chunk.length; offset += maxPartBytes) {
      const part = chunk.subarray(offset, offset + maxPartBytes);
      this.runOnArrival(() => this.#writePart(part), part.length, sentAtMs);
    }
  }

  #writePart(part: Buffer): void {
    const releasePart = () => this.#countBytes(-part.length);
    if (this.#destination.writable) this.#destination.write(part, releasePart);
    else releasePart();
  }

  /** A pipe with nothing queued always reads, so the release of its own bytes is what resumes a paused one. */
  #countBytes(byteCount: number): void {
    const { budget, stats } = this.#context;
    this.#queuedBytes += byteCount;
    budget.queuedBytes += byteCount;
    const isBlocked = this.#destination.writableLength > MAX_UNREAD_BYTES;
    const isFull = this.#queuedBytes > this.#path.windowBytes || budget.queuedBytes > budget.maxBytes;
    const mustPause = this.#queuedBytes > 0 && (isBlocked || isFull);
    if (mustPause === this.#source.isPaused()) return;
    if (mustPause && !isBlocked && !this.#path.profile.bytesPerSecond) stats.throttleCount++;
    if (mustPause) this.#source.pause();
    else this.#source.resume();
  }
}

export function resetSocket(socket: Socket): void {
  // A reset needs an open socket that is not shutting down.
  if (socket.pending || socket.writableEnded || socket.destroyed) socket.destroy();
  else socket.resetAndDestroy();
}
