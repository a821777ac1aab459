import * as v from "valibot";
import { parse } from "yaml";
import type { DispatchSettings } from "../../config/dispatch.ts";
import { messageOf } from "../../log.ts";
import { type Finding, fail, ok } from "./finding.ts";

const Input = v.nullable(
  v.object({ required: v.optional(v.unknown()), default: v.optional(v.unknown()) }),
);
const Trigger = v.nullable(v.object({ inputs: v.nullish(v.record(v.string(), Input)) }));
const Workflow = v.object({
  on: v.union([
    v.string(),
    v.array(v.string()),
    v.object({ workflow_dispatch: v.optional(Trigger) }),
  ]),
});

/** Checks that a workflow's YAML can be dispatched with the inputs that we send. */
export function checkWorkflowFile(source: string, settings: DispatchSettings): Finding {
  let on: v.InferOutput<typeof Workflow>["on"];
  try {
    ({ on } = v.parse(Workflow, parse(source)));
  } catch (error) {
    return fail(
      "inputs",
      `${settings.workflow} is not a valid workflow. Mend it: ${messageOf(error)}`,
    );
  }
  // A trigger that is only named has no settings, like one whose value is empty.
  const named = [on].flat().includes("workflow_dispatch") ? null : undefined;
  const trigger = typeof on === "string" || Array.isArray(on) ? named : on.workflow_dispatch;
  if (trigger === undefined) {
    return fail(
      "trigger",
      `${settings.workflow} has no workflow_dispatch trigger. Add one under "on:".`,
    );
  }

  const declared = trigger?.inputs ?? {};
  const sent = settings.batch ? ["targets"] : Object.keys(settings.inputs);
  const undeclared = sent.filter((name) => !Object.hasOwn(declared, name));
  const unsent = Object.entries(declared)
    .filter(
      ([name, input]) =>
        input?.required === true && input.default === undefined && !sent.includes(name),
    )
    .map(([name]) => name);
  const faults = [
    undeclared.length > 0 &&
      `Declare ${undeclared.join(", ")} under workflow_dispatch.inputs, or change DISPATCH_INPUTS.`,
    unsent.length > 0 &&
      `It requires ${unsent.join(", ")}, which we do not send: add to DISPATCH_INPUTS, or give a default.`,
  ].filter(Boolean);
  if (faults.length > 0)
    return fail("inputs", `${settings.workflow} would refuse our inputs. ${faults.join(" ")}`);
  return ok(
    "inputs",
    `${settings.workflow} has workflow_dispatch and declares ${sent.join(", ") || "what we send"}.`,
  );
}
