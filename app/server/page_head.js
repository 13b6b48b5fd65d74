// The address is a page's whole state. This keeps one history entry a visit, and remembers where each page was left.
{
  const TYPING_PAUSE_MS = 300;
  const PHONE_WIDTH = 768;

  // On a deep link Streamlit would otherwise probe for the app's root, and log two errors.
  window.__streamlit = { BACKEND_BASE_URL: location.origin };

  const push = history.pushState.bind(history);
  const replace = history.replaceState.bind(history);
  let shown = new URL(location.href); // By the time of a popstate, `location` is the next address already.

  history.replaceState = (state, title, address) => {
    replace(state, title, address);
    shown = new URL(location.href);
  };

  // Streamlit adds an entry whenever the server changes a setting, so that Back would seem to do nothing.
  history.pushState = (state, title, address) => {
    const url = new URL(address, location.href);
    remember();
    if (url.pathname === location.pathname) {
      url.hash ||= location.hash;
      replace(state, title, url);
    } else {
      push(state, title, url);
    }
    shown = url;
  };

  const viewOf = (url, key) => `${url.pathname}?${key}=${url.searchParams.get(key) ?? ""}`;

  const remember = () => {
    sessionStorage.setItem(shown.pathname, shown.href);
    const views = document.querySelector("nav.views");
    if (views) sessionStorage.setItem(viewOf(shown, views.dataset.key), shown.href);
  };

  const destination = (link) => {
    const url = new URL(link.href);
    const views = link.closest("nav.views");
    if (views) return sessionStorage.getItem(viewOf(url, views.dataset.key)) ?? url.href;
    if (url.search) return url.href;
    return sessionStorage.getItem(url.pathname) ?? url.href;
  };

  // As if by Back: only then does Streamlit set every control from the address, and carry none over.
  const follow = (link) => {
    remember();
    const address = destination(link);
    if (address !== location.href) {
      push({}, "", address);
      dispatchEvent(new PopStateEvent("popstate"));
    }
    if (innerWidth < PHONE_WIDTH && link.closest("[data-testid=stSidebar]")) {
      document.querySelector("[data-testid=stSidebarCollapseButton] button").click();
    }
  };

  // The server waits until it has drawn this address, so the file is never older than the controls.
  const download = (button) => {
    const href = button.dataset.address + location.search;
    Object.assign(document.createElement("a"), { href, download: "" }).click();
  };

  addEventListener("pagehide", remember);
  addEventListener("popstate", () => {
    remember();
    shown = new URL(location.href);
  });

  const onClick = (event) => {
    const link = event.target.closest("a[href]");
    const button = event.target.closest("button.download");
    const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    const leadsToPage = link?.origin === location.origin && /^\/[a-z]*$/.test(link.pathname) && !link.hash;
    // What starts, stops or resumes a job may have turned into its opposite by the second click.
    const isRepeat = event.detail > 1 && event.target.closest("[class*=st-key-job-]");
    if (button) {
      download(button);
    } else if (isRepeat) {
      event.stopPropagation();
    } else if (leadsToPage && !opensElsewhere) {
      event.preventDefault();
      event.stopPropagation();
      follow(link);
    }
  };
  addEventListener("click", onClick, { capture: true });

  // A text area tells nobody of its text until it loses the focus, and a reload before that would lose it.
  let pause;
  addEventListener("input", ({ target }) => {
    if (!target.matches("textarea") || target.closest("[data-testid=stForm]")) return;
    const apply = new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true, bubbles: true });
    clearTimeout(pause);
    pause = setTimeout(() => target.dispatchEvent(apply), TYPING_PAUSE_MS);
  });
}
