// Every page is below a secret path, which changes at each start. The browser keeps the latest one, where no other port
// can read it, so that a typed address or a tab from before a restart still leads to its page.

const home = document.querySelector("base")?.getAttribute("href");
const resume = document.querySelector("a[data-resume]")?.getAttribute("href");
const known = localStorage.getItem("home");

if (home) localStorage.setItem("home", home);
if (resume && known && !location.pathname.startsWith(known)) location.replace(known + resume.slice(1) + location.hash);

// A notice is shown once, and not again after a reload. This also makes Back load a preview's page without posting again.
const address = new URL(location.href);
if (address.searchParams.has("done") || document.querySelector("[data-unsaved]")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

// A page that the browser has kept for its Back button may offer what is done already.
addEventListener("pageshow", (event) => event.persisted && location.reload());

export {};
