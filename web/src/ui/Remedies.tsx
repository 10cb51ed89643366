import { Remedy_Action as Action, Token_Role, type Remedy } from "@belay-run/sdk";
import { Button, Group } from "@mantine/core";
import { createContext, use, type ReactNode } from "react";
import { Link, useParams } from "react-router";
import { belay, may } from "../api/session";
import { Cancel, Destroy, RollBack, WithStack } from "../stack/Ways";
import { Ask, small } from "./Ask";

/** A remedy whose `stack` is filled in from the page, if the server left it out. */
type Subject = Pick<Remedy, "stack" | "logicalId" | "target" | "name">;

/** How the console offers one action: as an option of the form around it, else by a control, else as a command. */
interface Way {
  /** Labels the button that sets the option, in a form that has it. */
  option?: (subject: Subject) => string;
  /** A link or a dialog. It is undefined if the remedy does not say enough for one. */
  control?: (subject: Subject) => ReactNode;
  /** What to do with the CLI. It is left out where the control always serves, or a field of the same form does. */
  cli?: (subject: Subject) => string;
}

const page = (label: string, path: string, role?: Token_Role): Way => ({
  control: () =>
    (role === undefined || may(role)) && (
      <Button component={Link} to={path} variant="default" {...small}>
        {label}
      </Button>
    ),
});
const run = (command: (subject: Subject) => string): Way => ({
  cli: ({ stack, logicalId, target, name }) =>
    `belay ${command({ stack: stack || "NAME", logicalId: logicalId || "ID", target: target || "NAME", name })}`,
});
/** A control that needs a stack, with the command for when none is known. */
const onStack = (command: string, control: (subject: Subject) => ReactNode): Way => ({
  ...run(({ stack }) => `${command} ${stack}`),
  control: (subject) => (subject.stack ? control(subject) : undefined),
});
const stackPage = (command: string, label: string, rest: string, role?: Token_Role) =>
  onStack(command, (subject) => page(label, `/stacks/${subject.stack}${rest}`, role).control?.(subject));
const deploy = (command: string, label: string, search = "") =>
  stackPage(command, label, `/update${search}`, Token_Role.OPERATOR);
const destroy = (command: string, force?: boolean) =>
  onStack(command, ({ stack }) => (
    <WithStack name={stack}>{(found) => <Destroy stack={found} force={force} button={small} />}</WithStack>
  ));
const targets = page("Go to the targets", "/targets");
const leftovers = page("See the leftovers", "/admin?tab=leftovers");
const orphans = page("Scan for orphans", "/admin?tab=orphans", Token_Role.ADMIN);
/** The form that showed the error has the field that the message asks for. */
const inTheForm: Way = {};

const ways: Record<Exclude<Action, Action.ACTION_UNSPECIFIED>, Way> = {
  [Action.APPLY]: deploy("stack up", "Deploy it"),
  [Action.APPLY_REVISION]: stackPage("stack up --revision N", "See its revisions", "?tab=revisions"),
  [Action.PLAN]: deploy("stack plan", "Plan an update"),
  [Action.ROLL_BACK]: onStack("stack rollback", ({ stack }) => (
    <WithStack name={stack}>{(found) => <RollBack stack={found} button={small} />}</WithStack>
  )),
  [Action.DESTROY]: destroy("stack destroy"),
  [Action.FORCE_DESTROY]: destroy("stack destroy --force", true),
  [Action.EMPTY_BUCKETS]: onStack("stack destroy --empty-buckets", ({ stack }) => (
    <WithStack name={stack}>{(found) => <Destroy stack={found} emptyBuckets button={small} />}</WithStack>
  )),
  [Action.CANCEL]: onStack("stack cancel", ({ stack }) => (
    <WithStack name={stack}>{(found) => <Cancel stack={found} />}</WithStack>
  )),
  [Action.RESUME_STACK]: stackPage("stack resume", "See what is held", ""),
  [Action.UNPROTECT]: onStack("stack unprotect", ({ stack, logicalId }) => (
    <Ask
      label={`Unprotect ${logicalId || stack}`}
      title={`Unprotect ${logicalId || stack}`}
      button={small}
      act={() => belay.stacks.setProtection({ stack, logicalId, protected: false })}
    >
      It can then be deleted.
    </Ask>
  )),
  [Action.MOVE]: run(({ stack, name, logicalId }) => `stack move ${stack} ${name} ${logicalId}`),
  [Action.IMPORT]: run(({ stack, logicalId }) => `stack import ${stack} ${logicalId}=PHYSICAL-ID`),
  [Action.SIGNAL]: run(({ stack, logicalId }) => `stack signal ${stack} ${logicalId}`),
  [Action.CHECK_DRIFT]: stackPage("stack drift", "Check for drift", "?tab=drift"),
  [Action.GIVE_TEMPLATE]: inTheForm,
  [Action.SET_PARAMETER]: inTheForm,
  [Action.RESET_PARAMETER]: run(({ stack, name }) => `stack up ${stack} --reset-param ${name}`),
  [Action.BIND_TARGET]: inTheForm,
  [Action.ALIAS_TARGET]: inTheForm,
  [Action.MAP_URL]: run(({ stack }) => `stack up ${stack} -f FILE --map-url PREFIX=DIR`),
  [Action.WIDEN_BUNDLE]: run(({ stack }) => `stack up ${stack} -f FILE --root DIR`),
  [Action.DELETE_FIRST]: {
    option: ({ logicalId }) => `Delete the old ${logicalId} first`,
    ...run(({ stack, logicalId }) => `stack up ${stack} --delete-first ${logicalId}`),
  },
  [Action.REPLACE]: run(({ stack, logicalId }) => `stack up ${stack} --replace ${logicalId}`),
  [Action.REPLACE_IN_REPAIR]: {
    option: ({ logicalId }) => `Let the repair replace ${logicalId}`,
    ...run(({ stack, logicalId }) => `stack drift ${stack} --repair --replace ${logicalId}`),
  },
  [Action.ALLOW_MOVE]: { option: () => "Allow the move", ...run(({ stack }) => `stack up ${stack} --allow-move`) },
  [Action.ACCEPT_NEW]: run(({ stack }) => `stack up ${stack} --accept-new`),
  [Action.FORGET_IMPORTS]: run(({ stack }) => `stack up ${stack} --forget-imports`),
  [Action.SKIP_SIGNALS]: run(({ stack }) => `stack up ${stack} --skip-signals`),
  [Action.LIST_EVENTS]: stackPage("stack events", "See its events", "?tab=events"),
  [Action.LIST_RESOURCES]: stackPage("stack resources", "See its resources", "?tab=resources"),
  [Action.LIST_ALARMS]: stackPage("alarm list", "See its alarms", "?tab=scaling"),
  [Action.LIST_TYPES]: run(() => "types"),
  [Action.LIST_LEFTOVERS]: leftovers,
  [Action.LIST_ORPHANS]: orphans,
  [Action.SUPPLY_VALUE]: run(({ stack, logicalId }) => `stack recover ${stack} --supply ${logicalId}=VALUE`),
  [Action.IGNORE_OBJECT]: run(({ stack }) => `stack recover ${stack} --ignore PHYSICAL-ID`),
  [Action.CONFIRM_INSTALLATION]: inTheForm,
  [Action.DELETE_UNMARKED]: orphans,
  [Action.CHOOSE_APP]: page("Choose an app", "/apps"),
  [Action.STOP_SIMULATING]: inTheForm,
  [Action.UPDATE_DEPLOYMENT]: onStack("deployment update", (subject) =>
    page("Update the deployment", `/deployments/${subject.stack}/update`, Token_Role.OPERATOR).control?.(subject),
  ),
  [Action.DESTROY_DEPLOYMENT]: destroy("deployment destroy"),
  [Action.RUN_ALL]: onStack("deployment run", ({ stack }) => (
    <Ask
      label="Run all jobs"
      title={`Run ${stack}`}
      button={small}
      act={() => belay.deployments.runDeployment({ deployment: stack })}
    >
      Starts a new run of all its jobs.
    </Ask>
  )),
  // The dialogs that can be refused for results have a box for them too.
  [Action.DELETE_RESULTS]: { option: () => "Let it delete results" },
  [Action.DELETE_KEPT_RESULTS]: leftovers,
  [Action.CHOOSE_TASK]: inTheForm,
  [Action.CHOOSE_WORKSPACE]: inTheForm,
  [Action.ADD_TARGET]: targets,
  [Action.UPDATE_TARGET]: targets,
  [Action.CHECK_TARGET]: targets,
  [Action.LOG_IN]: targets,
  [Action.LOG_OUT]: run(({ target }) => `target logout ${target} --holder NAME`),
  [Action.RENEW_TOKEN]: inTheForm,
  [Action.REINSTATE_TOKEN]: run(() => "token reinstate NAME"),
  [Action.SIGN_IN]: run(() => "console"),
};

/** The remedies that a form can follow by setting one of its own options. */
export const FormOptions = createContext<Partial<Record<Action, (remedy: Remedy) => void>>>({});

/** The ways out that come with a message. `stack` is the one that the message is about, if the address does not say. */
export function Remedies({ of, stack }: { of: Remedy[]; stack?: string }) {
  const address = useParams();
  const options = use(FormOptions);
  const offers = of.flatMap((remedy, index) => {
    // A newer server may name an action that is not in the table. Its message has the advice in words.
    const way = (ways as Partial<Record<Action, Way>>)[remedy.action];
    const subject = { ...remedy, stack: remedy.stack || (stack ?? address.stack ?? address.deployment ?? "") };
    const setOption = options[remedy.action];
    if (way?.option && setOption) {
      return (
        <Button key={index} variant="default" {...small} onClick={() => setOption(remedy)}>
          {way.option(subject)}
        </Button>
      );
    }
    const offer =
      way?.control?.(subject) ??
      (way?.cli && (
        <>
          With the CLI: <code>{way.cli(subject)}</code>
        </>
      ));
    return offer ? <div key={index}>{offer}</div> : [];
  });
  return (
    offers.length > 0 && (
      <Group gap="xs" mt={4}>
        {offers}
      </Group>
    )
  );
}

/** A message of the server, with its ways out. */
export function Advised({ message, remedies, stack }: { message: string; remedies: Remedy[]; stack?: string }) {
  return (
    <>
      {message}
      <Remedies of={remedies} stack={stack} />
    </>
  );
}
