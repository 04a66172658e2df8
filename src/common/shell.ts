/** Quotes the words for a POSIX shell. It is also the inverse of `splitCommand`. */
export function joinCommand(words: readonly string[]): string {
  return words.map(quoteArgument).join(' ');
}

function quoteArgument(word: string): string {
  if (/^(?:[\w@%+=:,./-]|\{port\})+$/.test(word)) return word;
  if (word.includes("'") && !/["$`\\!]/.test(word)) return `"${word}"`;
  return `'${word.replaceAll("'", `'"'"'`)}'`;
}
