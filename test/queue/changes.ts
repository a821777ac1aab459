import { START } from "../support/clock.ts";

export const T = START;
export const RUN = "acme/automation/1";

export const delivered = (at, fields = {}) => ({
  type: "delivered",
  at,
  event: "issue_comment",
  deliveryId: "id",
  firstEventAt: at,
  maxWaitFromAt: at,
  cause: "person",
  urgent: true,
  ...fields,
});

export const dispatched = (at) => ({ type: "dispatched", sent: { at, run: RUN } });

export const failed = (at) => ({
  type: "failed",
  at,
  failure: { outcome: "refused", error: "no" },
});
