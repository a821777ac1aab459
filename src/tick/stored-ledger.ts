import * as v from "valibot";
import { LedgerOfFormat1 } from "../queue/format-1.ts";
import { gatesOf } from "../queue/gates.ts";
import { emptyLedger, Ledger } from "../queue/ledger.ts";
import { Summary, summarise } from "../queue/summary.ts";
import type { Metadata } from "../store/store.ts";
import type { VersionedDocument } from "../store/update.ts";
import type { Site } from "./site.ts";

export const LEDGER_KEY = "ledger";
export const LEDGER_FORMAT = 2;

/** The ledger as a stored document. Its summary depends on the settings and on the time. */
export const ledgerOf = ({ settings, now }: Site): VersionedDocument<Ledger> => ({
  key: LEDGER_KEY,
  format: LEDGER_FORMAT,
  schema: Ledger,
  earlier: { 1: LedgerOfFormat1 },
  empty: emptyLedger,
  metadata: (ledger) => summarise(gatesOf(ledger, settings), now()),
});

/** The summary in the ledger's metadata, unless another release wrote that. */
export const summaryIn = (metadata: Metadata | undefined): Summary | undefined =>
  metadata?.format === LEDGER_FORMAT && v.is(Summary, metadata) ? metadata : undefined;
