const REFRESH_MS = 3000;
const notice = document.getElementById("notice");
const airflow = window.parent === window ? null : window.parent;

function followTheme() {
  const dark = airflow
    ? airflow.document.documentElement.classList.contains("dark")
    : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.classList.toggle("dark", dark);
}

function tell(text) {
  notice.textContent = text;
  notice.hidden = !text;
}

// Only what has changed is replaced, and never the search form.
async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(`Airflow answered ${response.status}`);
  const body = (await response.text()).replace(/<style[^]*?<\/style>/, "");
  const fresh = new DOMParser().parseFromString(body, "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (next && !next.isEqualNode(part)) part.replaceWith(next);
  }
}

async function keepFresh() {
  followTheme();
  if (!document.hidden && getSelection().isCollapsed) {
    try {
      await refresh();
      if (notice.textContent.startsWith("Not up to date")) tell("");
    } catch (error) {
      tell(`Not up to date: ${error.message}`);
    }
  }
  setTimeout(keepFresh, REFRESH_MS);
}

async function retry(button) {
  button.disabled = true;
  try {
    const response = await fetch(button.dataset.clear, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: button.dataset.body,
    });
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    tell("");
    await refresh();
  } catch (error) {
    tell(`The retry failed: ${error.message}`);
    button.disabled = false;
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-clear]");
  if (button) retry(button);
  const link = event.target.closest("[data-airflow]");
  if (link && airflow) {
    // The frame may not navigate its parent, but Airflow's router follows the history.
    event.preventDefault();
    airflow.history.pushState(null, "", link.href);
    airflow.dispatchEvent(new airflow.PopStateEvent("popstate"));
  }
});

followTheme();
setTimeout(keepFresh, REFRESH_MS);
