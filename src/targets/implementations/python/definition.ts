import { resolvePackagePath } from '../../../common/package.ts';
import { ALL_REVISIONS, LEGACY_REVISIONS, SESSIONLESS, STANDARD_TRANSPORTS } from '../common/definitions.ts';
import type { Implementation } from '../definitions.ts';

const CAPABILITIES = {
  tls: true,
  referenceTools: true,
  executionLog: true,
  extraTools: true,
  monotonicClock: true,
  sdk: true,
};

function definePythonServer(name: string, script: string, distribution: string): Implementation {
  return {
    name,
    command: {
      command: 'python3',
      args: [resolvePackagePath('servers/python', script)],
      env: { FASTMCP_CHECK_FOR_UPDATES: 'off', FASTMCP_LOG_LEVEL: 'WARNING' },
    },
    transports: STANDARD_TRANSPORTS,
    revisions: ALL_REVISIONS,
    variants: { sessionless: SESSIONLESS },
    capabilities: CAPABILITIES,
    python: {
      required: [distribution],
      // uvicorn uses uvloop and httptools if they are installed, which changes its speed.
      reported: ['mcp', 'pydantic', 'starlette', 'uvicorn', 'uvloop', 'httptools'],
      // 2.x adds 2026-07-28, whose heartbeat has no setting.
      getOverrides: ({ mcp }) =>
        mcp?.startsWith('1.')
          ? { revisions: LEGACY_REVISIONS, capabilities: { ...CAPABILITIES, scaledHeartbeat: true } }
          : {},
    },
  };
}

export const pythonSdk = definePythonServer('python-sdk', 'sdk_server.py', 'mcp');
export const fastmcp = definePythonServer('fastmcp', 'fastmcp_server.py', 'fastmcp');
