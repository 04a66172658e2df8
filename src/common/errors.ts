/** The user's input is invalid, and no load was sent. The message names the cause and the remedy. */
export class InputError extends Error {}

/** The input is valid, but a target or this machine prevented the measurement. */
export class MeasureError extends Error {}

/** A reference server answers, but not as the contract requires, so its figures would not be comparable. */
export class ContractError extends MeasureError {}

/** The server exited or stopped responding. `kind` is the kind of the finding that reports it. */
export class ServerDownError extends MeasureError {
  readonly kind: 'server-exited' | 'server-unresponsive';

  constructor(kind: ServerDownError['kind'], message: string) {
    super(message);
    this.kind = kind;
  }
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
