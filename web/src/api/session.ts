import { Belay, type Token, type Token_Role } from "@belay-run/sdk";

const tokenKey = "belay.token";
const projectKey = "belay.project";

/** These two are set before anything is drawn, and change only with a reload. */
export let belay = connect();
export let session: { caller?: Token; project: string; projects: string[] } = { project: "", projects: [] };

/** Whether to offer what needs a role. It is the server that enforces it. */
export const may = (role: Token_Role) => (session.caller?.role ?? 0) >= role;

function connect(token?: string, project?: string) {
  return new Belay({ server: location.origin, token, project, retryForMs: 5000 });
}

/** Takes up a sign-in link, or else the token that this browser has. It reports whether there was one. */
export async function openSession(): Promise<boolean> {
  const link = new URLSearchParams(location.hash.slice(1));
  const code = link.get("sign-in");
  if (code) {
    history.replaceState(null, "", location.pathname + location.search);
    localStorage.setItem(tokenKey, (await belay.signIn.redeemSignInCode({ code })).token);
    localStorage.setItem(projectKey, link.get("project") ?? "default");
  }
  const token = localStorage.getItem(tokenKey);
  if (!token) return false;
  const { token: caller, projects } = await connect(token).tokens.getCaller({});
  const project = projects.find((name) => name === localStorage.getItem(projectKey)) ?? (caller?.project || "default");
  session = { caller, project, projects };
  belay = connect(token, project);
  return true;
}

/** Keeps a token only if the server takes it. */
export async function signIn(token: string) {
  await connect(token).tokens.getCaller({});
  localStorage.setItem(tokenKey, token);
  location.reload();
}

export function switchProject(project: string) {
  localStorage.setItem(projectKey, project);
  location.assign("/");
}

export function signOut() {
  localStorage.removeItem(tokenKey);
  location.reload();
}
