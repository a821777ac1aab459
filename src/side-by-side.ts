/**
 * Runs `work` on each item, in order and at most `width` at a time, until `isOver` says to start no more. A tick
 * calls this several times, and the simulator runs a million ticks, so it allocates as little as it can.
 */
export async function sideBySide<T extends object | string>(
  items: readonly T[],
  width: number,
  work: (item: T) => Promise<void>,
  isOver?: () => boolean,
): Promise<void> {
  let next = 0;
  async function worker(): Promise<void> {
    for (let item = items[next++]; item !== undefined && !isOver?.(); item = items[next++])
      await work(item);
  }
  const workers = items.slice(0, width).map(worker);
  await (workers.length > 1 ? Promise.all(workers) : workers[0]);
}
