// Text from the user and from the model reaches the page only as text nodes.
const [model, key, keyLabel, clear, messages, problem, composer, input, send, reply] =
  ["model", "key", "key-label", "clear", "messages", "problem", "composer", "input", "send", "reply"]
    .map((id) => document.getElementById(id));

let history = [];
let running = null;

async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${key.value}` };
  const response = await fetch(path, { ...options, headers });
  if (response.status === 401) keyLabel.hidden = false;
  if (!response.ok) throw Object.assign(new Error((await response.json()).error.message), { status: response.status });
  return response;
}

async function listModels() {
  try {
    const list = await (await call("v1/models")).json();
    model.replaceChildren(...list.data.map((entry) => new Option(entry.id)));
    problem.textContent = "";
  } catch (error) {
    problem.textContent = error.status === 401 ? "Enter this server's API key." : error.message;
    if (error.status === 503) setTimeout(listModels, 1000);
  }
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (pending + read.value).split("\n");
    pending = lines.pop();
    for (const line of lines.filter((text) => text.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const chunk = JSON.parse(line.slice(6));
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
  throw new Error("The connection closed before the reply was complete.");
}

function figures(firstTokenMs, timings, finish) {
  return [
    `TTFT ${Math.round(firstTokenMs)} ms`,
    `${timings.predicted_per_second.toFixed(1)} tokens/s`,
    `${timings.predicted_n} tokens`,
    `${timings.cache_n} of ${timings.cache_n + timings.prompt_n} prompt tokens cached`,
    ...(finish === "length" ? ["cut off at the token limit"] : []),
  ].join(" · ");
}

async function streamInto(view, conversation) {
  const started = performance.now();
  const body = JSON.stringify({ model: model.value, messages: conversation, stream: true, timings_per_token: true });
  const response = await call("v1/chat/completions", { method: "POST", body, signal: running.signal });
  let firstTokenMs = null;
  for await (const { choices: [{ delta, finish_reason: finish }], timings } of chunksOf(response)) {
    firstTokenMs ??= performance.now() - started;
    const following = messages.scrollHeight - messages.scrollTop - messages.clientHeight < 40;
    if (delta.reasoning_content) view.querySelector("details").hidden = false;
    view.querySelector(".reasoning").append(delta.reasoning_content ?? "");
    view.querySelector(".content").append(delta.content ?? "");
    view.querySelector(".figures").textContent = figures(firstTokenMs, timings, finish);
    if (following) messages.scrollTop = messages.scrollHeight;
  }
}

async function ask(text) {
  const conversation = history;
  const question = Object.assign(document.createElement("article"), { className: "user", textContent: text });
  const view = reply.content.firstElementChild.cloneNode(true);
  messages.append(question, view);
  messages.scrollTop = messages.scrollHeight;
  conversation.push({ role: "user", content: text });
  try {
    await streamInto(view, conversation);
  } catch (error) {
    if (error.name !== "AbortError") problem.textContent = error.message;
  }
  const [reasoning, content] = [".reasoning", ".content"].map((part) => view.querySelector(part).textContent);
  if (reasoning || content) {
    conversation.push({ role: "assistant", content, reasoning_content: reasoning });
    return;
  }
  // No reply arrived, so put the question back in the input box to be sent again.
  conversation.pop();
  question.remove();
  view.remove();
  input.value ||= text;
}

composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (running) return running.abort();
  const text = input.value;
  if (!text.trim()) return;
  input.value = problem.textContent = "";
  running = new AbortController();
  send.textContent = "Stop";
  await ask(text);
  running = null;
  send.textContent = "Send";
});

input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!running) composer.requestSubmit();
});

clear.addEventListener("click", () => {
  running?.abort();
  history = [];
  messages.replaceChildren();
});

key.addEventListener("change", listModels);
listModels();
