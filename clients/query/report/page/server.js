// Asks `hputrace-query serve`. This script and those after it are only in the page that it serves.

const SERVER_GONE = {
  fault: "no-server",
  message: "hputrace-query serve does not answer. It has ended, or the tunnel to it is down",
};
const WRONG_TOKEN = {
  fault: "no-server",
  message: "hputrace-query serve has been started anew, and has printed another address",
};

// Like ask(), it never throws.
async function askServer(command, options, signal) {
  const folder = location.pathname.replace(/\/?$/, "/");
  const given = Object.entries(options).filter(([, value]) => value != null);

  try {
    const reply = await fetch(`${folder}ask/${command}?${new URLSearchParams(given)}`, { signal });

    if (reply.headers.get("Content-Type") !== "application/json") return { error: WRONG_TOKEN };
    return parseAnswer(await reply.text());
  } catch {
    return { error: SERVER_GONE };
  }
}

const isOutage = (error) => ["no-server", "no-daemon"].includes(error?.fault);
