// The token is traded for a cookie that scripts cannot read, and is kept nowhere.
import { ask, post } from "./api.js";
import { byId, fill } from "./dom.js";

const PATIENCE_MS = 5000;
const form = byId("sign-in");

async function signIn(token) {
  // A header is bytes.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.trim()));
  try {
    await post("api/page/session", {}, { authorization: `Bearer ${bytes}` }, PATIENCE_MS);
    form.reset();
    offerSignIn(null);
  } catch (error) {
    offerSignIn("Sign in with the service's token, or with the link that it printed when it last started");
    fill(form.querySelector(".problem"), error.status === 401 ? "The service did not accept that token." : error.message);
  }
}

// Shows the form under these words, or hides it if there are none.
export function offerSignIn(words) {
  const wasHidden = form.hidden;
  form.hidden = !words;
  if (!words || !wasHidden) return;
  fill(byId("sign-in-words"), words);
  fill(form.querySelector(".problem"));
  form.elements.token.focus();
}

const tokenIn = (link) => link.match(/#token=(.*)/)?.[1];

export async function signInByLink() {
  const token = tokenIn(location.hash);
  if (token === undefined) return;
  history.replaceState(null, "", "#agents");
  await signIn(new URLSearchParams(`token=${token.replaceAll(/[+&]/g, encodeURIComponent)}`).get("token"));
}

export const signOut = () =>
  ask("api/page/session", { method: "DELETE" }).then(() => location.reload(), (error) => alert(`You are still signed in. ${error.message}`));

form.onsubmit = (event) => {
  event.preventDefault();
  const typed = form.elements.token.value;
  signIn(tokenIn(typed) ?? typed);
};
