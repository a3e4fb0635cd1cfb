// Light or dark. The system decides, until the user chooses the other one.

const KEY = "sandgate.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

const systemTheme = () => (prefersDark.matches ? "dark" : "light");
const theme = () => localStorage.getItem(KEY) ?? systemTheme();

function apply() {
  document.documentElement.dataset.theme = theme();
}

export function toggleTheme() {
  const other = theme() === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, other);
  apply();
}

prefersDark.addEventListener("change", apply);
addEventListener("storage", apply);
apply();
