#!/usr/bin/env bash
# Installs the last commit as a user would, from a tarball and from a git URL, and checks the command, the library and
# an optional implementation. It happens outside the checkout, in directories whose names have spaces. The main run is never root's.
# Arguments are added to the measuring run, for example: --duration 100ms --warmup 100ms
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
temp_directory=$(mktemp -d "${TMPDIR:-/tmp}/install check.XXXXXX")
trap 'rm -rf "$temp_directory"' EXIT
chmod a+rx "$temp_directory"
export npm_config_audit=false npm_config_fund=false npm_config_prefer_offline=true npm_config_loglevel=error

as_user=()
if [ "$(id -u)" = 0 ]; then
  # Root's Node may be in a directory that other users cannot read.
  mkdir "$temp_directory/bin"
  cp "$(node -p process.execPath)" "$temp_directory/bin/node"
  as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups env "PATH=$temp_directory/bin:$PATH" HOME=/nonexistent)
fi

short_run=(--measure latency --rounds 1 --warmup 100ms --duration 100ms)
bench=node_modules/.bin/mcp-transport-bench

check_install() {
  local name=$1 source=$2
  shift 2
  echo "== Installing from $name"
  mkdir "$temp_directory/from $name"
  cd "$temp_directory/from $name"
  chmod a+rwx .
  echo '{ "private": true, "type": "module" }' >package.json
  npm install "$source"

  ${as_user[@]+"${as_user[@]}"} $bench --transport all --scenario quick --out 'first run' "$@"
  test -s 'first run/report.html'

  cat >use.ts <<'TS'
import assert from 'node:assert/strict';
import { type Result, readResult } from 'mcp-transport-bench';

const result: Result = await readResult('first run');
const medians = result.metrics.filter(({ measure, name }) => measure === 'latency' && name === 'p50');
assert.equal(new Set(medians.map(({ target }) => target)).size, 7);
// @ts-expect-error This passes only if the types are real, and not `any`.
result.noSuchField;
TS
  "$checkout/node_modules/.bin/tsc" use.ts --strict --skipLibCheck --module nodenext --target es2026 \
    --types node --typeRoots "$checkout/node_modules/@types"
  ${as_user[@]+"${as_user[@]}"} node use.js

  export MCP_BENCH_CACHE="$PWD/package cache"
  ($bench --implementation tmcp 2>&1 || true) | grep 'install tmcp'
  $bench install tmcp
  $bench --implementation tmcp --transport stdio,http-stream --protocol 2025-06-18 "${short_run[@]}" --out tmcp >/dev/null
  grep --quiet '"implementation": *"tmcp"' tmcp/result.json
}

git clone --quiet "$checkout" "$temp_directory/source"
# Packing needs only the compiler. The install from the git URL shows that a fresh clone builds.
ln -s "$checkout/node_modules" "$temp_directory/source/node_modules"
(cd "$temp_directory/source" && npm pack --pack-destination "$temp_directory")

check_install 'a tarball' "$temp_directory"/*.tgz "$@"
# It has the same files as the tarball, so one measure is enough.
git_url="git+$(node -p 'url.pathToFileURL(process.argv[1]).href' "$checkout")#$(git -C "$checkout" rev-parse HEAD)"
check_install 'a git URL' "$git_url" --measure latency "$@"

echo '== Other runtimes'
$bench install deno
implementations=typescript-sdk+deno,tmcp+deno${MCP_BENCH_TEST_PYTHON:+,python-sdk}
$bench --implementation "$implementations" --python "${MCP_BENCH_TEST_PYTHON:-python3}" \
  --transport http-stream --protocol 2025-06-18 "${short_run[@]}" --out others >/dev/null

echo '== Without the optional packages'
rm -r node_modules/bullmq node_modules/ioredis
$bench --transport sse "${short_run[@]}" --out second >/dev/null
($bench worker --broker unused 2>&1 || true) | grep 'needs the optional packages'
echo 'Both installs work.'
