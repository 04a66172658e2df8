import { expect, test } from 'vitest';
import { splitIntoGroups } from '../../src/runner/groups.ts';

const createReference = (label, name) => ({
  label,
  target: { kind: 'reference', implementation: name && { name, runtime: 'node' } },
});
const createUser = (label, runsAlone = false) => ({ label, runsAlone, target: { kind: 'user' } });
const listLabels = (groups) => groups.map((group) => group.map(({ label }) => label).join(' '));

test('the targets of one implementation share a group', () => {
  const subjects = [
    createReference('stdio'),
    createReference('stdio+a', 'a'),
    createReference('stdio+b', 'b'),
    createReference('http+a', 'a'),
    createReference('http+bridge'),
    createReference('http'),
  ];
  expect(listLabels(splitIntoGroups(subjects, 4))).toEqual([
    'stdio http+bridge http stdio+b',
    'stdio+a http+a',
  ]);
});

test('no group exceeds the limit, and a target that runs alone has its own', () => {
  const subjects = [
    createUser('alone', true),
    ...['a', 'b', 'c'].map((label) => createReference(label)),
    createUser('d'),
  ];
  expect(listLabels(splitIntoGroups(subjects, 2))).toEqual(['alone', 'a b', 'c d']);
});
