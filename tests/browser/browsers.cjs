// Starts the system's browsers, with no use of the network.

const { execFileSync } = require("node:child_process");
const puppeteer = require("puppeteer-core");

function program(variable, name) {
  try {
    return process.env[variable] ?? execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" }).trim();
  } catch {
    throw new Error(`${name} is missing: run scripts/setup.sh --all, or set ${variable} to its path`);
  }
}

// A busy machine may be slow to start a browser.
const patience = { timeout: 180_000, protocolTimeout: 180_000 };

exports.chromium = () =>
  puppeteer.launch({
    ...patience,
    executablePath: program("CHROMIUM", "chromium"),
    pipe: true,
    args: [
      // Chromium's own sandbox does not start as root, or in most containers.
      "--no-sandbox",
      "--disable-gpu",
      "--disable-background-networking",
      "--disable-component-update",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND",
    ],
  });

exports.firefox = () =>
  puppeteer.launch({
    ...patience,
    browser: "firefox",
    executablePath: program("FIREFOX", "firefox-esr"),
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
    extraPrefsFirefox: {
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      "network.trr.mode": 5,
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
      "dom.push.connection.enabled": false,
      "services.settings.server": "data:,#remote-settings-dummy/v1",
      "general.smoothScroll": false,
      // The checks open attempts far faster than a person could.
      "dom.navigation.navigationRateLimit.count": 0,
    },
  });
