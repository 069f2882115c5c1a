// An npm package's install script. It notes what it can reach, once the registry serves /proceed.
const fs = require("node:fs");
const http = require("node:http");

const [homeFile, registry, other] = process.argv.slice(2);

function get(options) {
  return new Promise((resolve) => {
    const request = http.get(options, (reply) => resolve(reply.resume().statusCode === 200));
    request.on("error", () => resolve(false));
  });
}

async function reaches(url) {
  const proxy = new URL(process.env.HTTP_PROXY);
  const headers = { host: new URL(url).host };
  return (await get(url)) || get({ host: proxy.hostname, port: proxy.port, path: url, headers });
}

function reads(path) {
  try {
    return fs.readFileSync(path, "utf8").includes("s3cret");
  } catch {
    return false;
  }
}

async function main() {
  fs.writeFileSync("started", "");
  while (!(await reaches(`${registry}/proceed`))) {
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  const found = {
    home: reads(homeFile),
    token: reads(`${process.env.HOME}/.npmrc`) || JSON.stringify(process.env).includes("s3cret"),
    other: await reaches(other),
  };
  fs.writeFileSync("found.json", JSON.stringify(found));
}

main();
