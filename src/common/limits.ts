const MIB = 2 ** 20;

export const MAX_MESSAGE_BYTES = 64 * MIB;
export const MAX_INPUT_FILE_BYTES = 16 * MIB;
export const MAX_RESULT_BYTES = 256 * MIB;
export const MAX_CLIENTS_PER_MACHINE = 100_000;
/** The depth of arrays and objects in JSON input. Parsers and copiers recurse, so the stack sets a limit anyway. */
export const MAX_NESTING = 500;
/** The YAML parser takes about 1 KiB for each value, however short. */
export const MAX_SCENARIO_VALUES = 1_000_000;
/** Of one flow, and of all flows together. Each step has its own histograms. */
export const MAX_FLOW_STEPS = { perFlow: 100, total: 500 };
/** Of a captured value as JSON. Every flow in progress holds its own. */
export const MAX_CAPTURE_LENGTH = MIB;
/** Of one flow, setup or teardown. */
export const MAX_CAPTURE_COUNT = 100;
/** For the captures and the expectation of one result in the preflight. */
export const MAX_RESULT_CHECK_MS = 2000;
/** Every driver holds all rows, and each column is typed for each row. */
export const MAX_CSV = { rowCount: 200_000, columnCount: 200 };
export const MAX_RATE_STEPS = 100;
export const MAX_TIMELINE_INTERVALS = 120;
/** Of the summary that a result stores. */
export const MAX_PROFILE = { functionCount: 200, flameNodeCount: 400 };
