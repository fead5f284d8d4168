// Certificates of the tests' own, and servers that show them.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer } from "node:tls";
import { tempDir } from "./waybill.mjs";

const folder = tempDir();

/** Makes `name.pem` and `name.key`. With a signer it is for the server at `address`, and otherwise an authority. */
export function certify(name, signer, address) {
  const own = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
  const signed = ` -CA ${signer}.pem -CAkey ${signer}.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:${address}`;
  execFileSync("openssl", (own + (signer ? signed : "")).split(" "), { cwd: folder, stdio: "pipe" });
}

/** The same server under `https`, with the certificate of this name: `{url, stop}`. */
export async function behindTls(url, name) {
  const [cert, key] = ["pem", "key"].map((kind) => readFileSync(join(folder, `${name}.${kind}`)));
  const server = createServer({ cert, key, noDelay: true }, (client) => {
    const upstream = connect({ port: new URL(url).port, host: "127.0.0.1", noDelay: true });
    client.pipe(upstream).pipe(client);
    for (const socket of [client, upstream]) socket.on("error", () => {}).unref();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `https://127.0.0.1:${server.address().port}`;
  return { url: url.replace(/^http:\/\/[^/]+/, origin), stop: () => void server.close() };
}

/** The environment of a system that knows only this authority. */
export const trusting = (authority) => ({ SSL_CERT_FILE: join(folder, `${authority}.pem`), SSL_CERT_DIR: tempDir() });
