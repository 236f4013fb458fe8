// Talks to the server.

const PATIENCE = 60; // tries, while the server is busy

export class Service {
  #token = sessionStorage.getItem("token");

  /** `askToken(wasWrong)` resolves to what the user typed, or to nothing if they gave up. */
  constructor(askToken) {
    this.askToken = askToken;
  }

  async info() {
    return (await this.#request("v1/info", {})).json();
  }

  post(path, fields) {
    const body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    return this.#request(path, { method: "POST", body });
  }

  async #request(path, options) {
    for (let tries = 1; ; tries++) {
      const headers = this.#token ? { Authorization: `Bearer ${this.#token}` } : {};
      const response = await fetch(path, { ...options, headers }).catch(() => {
        throw new Error("The server cannot be reached. Your edits stay in this tab: start it again, and go on.");
      });
      if (response.ok) return response;
      if (response.status === 401) {
        this.#token = await this.askToken(Boolean(this.#token));
        if (!this.#token) throw new Error("This server needs its token.");
        sessionStorage.setItem("token", this.#token);
      } else if (response.status === 503 && tries < PATIENCE) {
        await new Promise((resolve) => setTimeout(resolve, 1000 * (Number(response.headers.get("Retry-After")) || 1)));
      } else {
        const refusal = await response.json().catch(() => ({})); // a proxy's is not JSON
        throw new Error(refusal.detail ?? `The server answered ${response.status} ${response.statusText}.`);
      }
    }
  }
}

export function paintingMilliseconds(response) {
  return Number(response.headers.get("Server-Timing")?.match(/paint;dur=([\d.]+)/)?.[1] ?? 0);
}
