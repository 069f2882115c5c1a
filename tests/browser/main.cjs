// Checks the pages that tests/full/browser.rs makes: `main.cjs FOLDER [PART OF A CHECK'S NAME]`.

const assert = require("node:assert/strict");
const browsers = require("./browsers.cjs");
const { Reader } = require("./reader.cjs");

const checks = { ...require("./report.cjs"), ...require("./navigation.cjs"), ...require("./comparison.cjs"), ...require("./every_view.cjs") };
const [folder, chosen = ""] = process.argv.slice(2);

async function checkIn(browserName, launch) {
  const browser = await launch();
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(60_000);
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => problems.push(message.text()));
    page.on("request", (request) => /^(file|about|data):/.test(request.url()) || problems.push(request.url()));
    for (const [name, check] of Object.entries(checks).filter(([name]) => name.includes(chosen))) {
      try {
        await check(new Reader(page, folder));
        assert.deepEqual(problems, []);
        console.log(`ok ${browserName}: ${name}`);
      } catch (error) {
        console.log(`FAILED ${browserName}: ${name}\n${error.stack}\n${problems.join("\n")}`);
        process.exitCode = 1;
      }
      problems.length = 0;
    }
  } finally {
    await browser.close();
  }
}

Promise.allSettled(Object.entries(browsers).map(([name, launch]) => checkIn(name, launch))).then((results) => {
  for (const { reason } of results.filter((result) => result.status === "rejected")) {
    console.log(reason);
    process.exitCode = 1;
  }
});
