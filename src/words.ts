export const figure = (count: number): string => count.toLocaleString("en");

/** "1 run" or "1,200 runs". */
export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${figure(count)} ${count === 1 ? one : many}`;
