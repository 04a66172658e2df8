import type { NetworkProfile } from '../../targets/target.ts';

/** The payload of a TCP segment on Ethernet. */
const SEGMENT_BYTES = 1448;
/** With limited bandwidth a chunk is delivered in parts that take about this long to transmit. */
const PART_MS = 1;
/** What a connection may queue in front of a link with limited bandwidth. */
const BOTTLENECK_QUEUE_BYTES = 2 ** 16;
/** In flight on one connection: at an RTT of 200 ms, that is 670 MB/s. */
const MAX_WINDOW_BYTES = 2 ** 26;

/** One direction of a link. All of the link's connections share its bandwidth. */
export class NetworkPath {
  profile: NetworkProfile;
  readonly #random: () => number;
  #busyUntilMs = 0;

  constructor(profile: NetworkProfile, random: () => number) {
    this.profile = profile;
    this.#random = random;
  }

  get maxPartBytes(): number {
    return Math.max(SEGMENT_BYTES, Math.floor(this.#bytesPerMs * PART_MS));
  }

  /** The bytes in flight at which a connection stops reading from its sender. */
  get windowBytes(): number {
    const { bytesPerSecond, rttMs, jitterMs = 0 } = this.profile;
    if (!bytesPerSecond) return MAX_WINDOW_BYTES;
    return Math.min(MAX_WINDOW_BYTES, this.#bytesPerMs * (rttMs + jitterMs) + BOTTLENECK_QUEUE_BYTES);
  }

  /** Reserves the link for `byteCount` bytes that are sent at `sentAtMs`, and returns when they arrive. */
  transmit(sentAtMs: number, byteCount: number): number {
    const { rttMs, jitterMs = 0, bytesPerSecond } = this.profile;
    let departsAtMs = sentAtMs;
    if (bytesPerSecond && byteCount > 0) {
      // The first bytes of a connection are sent in the future, and must not block the link until then.
      this.#busyUntilMs = Math.max(this.#busyUntilMs, performance.now()) + byteCount / this.#bytesPerMs;
      departsAtMs = Math.max(this.#busyUntilMs, sentAtMs + byteCount / this.#bytesPerMs);
    }
    return departsAtMs + (rttMs + jitterMs * (2 * this.#random() - 1)) / 2;
  }

  get #bytesPerMs(): number {
    return (this.profile.bytesPerSecond ?? Number.POSITIVE_INFINITY) / 1000;
  }
}
