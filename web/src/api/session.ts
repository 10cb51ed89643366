import { Belay } from "@belay-run/sdk";

const tokenKey = "belay.token";
const projectKey = "belay.project";

/** The signed-in client. It is set before anything is drawn, and changes only with a reload. */
export let belay = connect("", "");
export let project = "default";

function connect(token: string, inProject: string) {
  return new Belay({ server: location.origin, token, project: inProject, retryForMs: 5000 });
}

function remember(token: string, inProject: string) {
  localStorage.setItem(tokenKey, token);
  localStorage.setItem(projectKey, inProject);
}

/** Takes up a sign-in link, or else the session that this browser has. */
export async function openSession(): Promise<{ signedIn: boolean; problem?: unknown }> {
  const link = new URLSearchParams(location.hash.slice(1));
  const code = link.get("sign-in");
  let problem: unknown;
  if (code) {
    history.replaceState(null, "", location.pathname + location.search);
    try {
      remember((await belay.signIn.redeemSignInCode({ code })).token, link.get("project") ?? "");
    } catch (error) {
      problem = error;
    }
  }
  const token = localStorage.getItem(tokenKey);
  project = localStorage.getItem(projectKey) || project;
  if (token) belay = connect(token, project);
  return { signedIn: Boolean(token) && !problem, problem };
}

/** Keeps a token only if the server takes it. */
export async function signIn(token: string, inProject: string) {
  await connect(token, inProject).stacks.listStacks({ pageSize: 1 });
  remember(token, inProject);
  location.reload();
}

export function signOut() {
  localStorage.removeItem(tokenKey);
  location.reload();
}
