import type * as McpExpress from '@modelcontextprotocol/sdk/server/express.js';
import { importPackage } from '../packages.ts';

const express = await importPackage<typeof McpExpress>('@modelcontextprotocol/sdk/server/express.js');

/** The Express app that the documentation of 1.x starts from. It parses JSON bodies of up to 100 KiB. */
export const app = express.createMcpExpressApp();
