#include "harness/hub/pull.h"

#include "harness/checkpoint/digest.h"
#include "harness/common/http.h"
#include "harness/hub/cache.h"
#include "platform/fail.h"
#include "platform/strings.h"

namespace shohin::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxRedirects = 5;
constexpr int kMaxAttemptsWithoutProgress = 3;
constexpr int kMaxAttempts = 100;

struct Listing {
  std::string commit;
  std::string id;  // The content's SHA-256 or, for a small file, its Git blob id.
  size_t bytes = 0;
};

std::string url_of(const RemoteFile& remote, const std::string& revision) {
  const auto escaped = [](std::string_view path) {
    std::string text;
    for (const std::string_view part : split(path, "/")) text += "/" + escape_url_part(part);
    return text;
  };
  return endpoint() + escaped(remote.repo) + "/resolve/" + escape_url_part(revision) + escaped(remote.file);
}

HttpRequest request_for(const std::string& url) {
  HttpRequest request{url, {"Accept-Encoding: identity"}};
  if (const std::string token = access_token(); !token.empty())
    request.headers.push_back("Authorization: Bearer " + token);
  return request;
}

void require_success(const HttpReply& reply, const RemoteFile& remote) {
  if (reply.status == 401 || reply.status == 403) {
    fail("{} refuses {} (HTTP {}): check the name, and set HF_TOKEN if the repository is private or gated", endpoint(),
         remote.name(), reply.status);
  }
  if (reply.status == 404) fail("{} has no {} at revision {} (HTTP 404)", endpoint(), remote.name(), remote.revision);
  if (reply.status >= 400) fail("{} answered HTTP {} for {}; try again later", endpoint(), reply.status, remote.name());
}

Listing look_up(const RemoteFile& remote) {
  HttpReply reply = perform(request_for(url_of(remote, remote.revision)));
  // A redirect within the hub means that the repository was renamed. A redirect to another host points to the storage,
  // and already carries the hash and size.
  for (int hops = 0;
       hops < kMaxRedirects && reply.header("location").starts_with('/') && reply.header("x-linked-size").empty();
       ++hops) {
    const std::string origin = endpoint().substr(0, endpoint().find('/', std::string_view("https://").size()));
    reply = perform(request_for(origin + reply.header("location")));
  }
  if (!reply.failure.empty()) fail("cannot reach {}: {}", endpoint(), reply.failure);
  require_success(reply, remote);
  const auto either = [&](const std::string& first, const std::string& second) {
    return reply.header(first).empty() ? reply.header(second) : reply.header(first);
  };
  std::string id = lowercase(either("x-linked-etag", "etag"));
  if (id.starts_with("w/")) id.erase(0, 2);
  std::erase(id, '"');
  const std::string commit = reply.header("x-repo-commit");
  const auto bytes = parse_unsigned(either("x-linked-size", "content-length"));
  if (!bytes || !checkpoint::is_hex(commit, 40) || !(checkpoint::is_hex(id, 64) || checkpoint::is_hex(id, 40))) {
    fail("{} gave no commit, hash and size for {}; is it a Hugging Face endpoint?", endpoint(), remote.name());
  }
  if (!remote.sha256.empty() && id != remote.sha256) {
    fail("the hub's {} has the hash {}, and the catalogue gives {}; to take it anyway, pull {}@{}", remote.name(), id,
         remote.sha256, remote.name(), remote.revision);
  }
  return {commit, id, *bytes};
}

bool matches(const fs::path& path, const Listing& listing, Progress& progress) {
  const MappedFile file(path);
  if (file.bytes().size() != listing.bytes) return false;
  return listing.id == (listing.id.size() == 64 ? checkpoint::sha256_of_file(file, progress)
                                                : checkpoint::git_blob_id_of_file(file, progress));
}

// Requests the bytes that the file still lacks. Returns the cause to report if the file is still incomplete afterwards.
std::string fetch_rest(const RemoteFile& remote, const Listing& listing, FileHandle& file, Progress& progress) {
  size_t have = file.size();
  HttpRequest request = request_for(url_of(remote, listing.commit));
  if (have > 0) request.headers.push_back(fmt::format("Range: bytes={}-", have));
  bool started = false;
  request.receive = [&](long status, Bytes piece) {
    if (!std::exchange(started, true) && status != 206) {
      file.truncate();  // The server ignored the range.
      have = 0;
    }
    if (have + piece.size() > listing.bytes)
      fail("the server sent more than the {} bytes of {}", listing.bytes, remote.name());
    file.write(piece);
    have += piece.size();
    progress.tick(fmt::format("pull: {} of {}", format_bytes(have), format_bytes(listing.bytes)));
  };
  const HttpReply reply = perform(request);
  require_success(reply, remote);
  return reply.failure.empty() ? "the reply ended early" : reply.failure;
}

void download(const RemoteFile& remote, const Listing& listing, const fs::path& partial, Progress& progress) {
  FileHandle file(partial, FileHandle::Mode::kAppend);
  if (file.size() > listing.bytes) file.truncate();
  require_disk_space(partial.parent_path(), listing.bytes - file.size());
  progress.say(fmt::format("pull: {}, {}{}", remote.name(), format_bytes(listing.bytes),
                           file.size() > 0 ? ", resuming after " + format_bytes(file.size()) : ""));
  for (int attempt = 1, without_progress = 0; file.size() < listing.bytes; ++attempt) {
    const size_t before = file.size();
    const std::string cause = fetch_rest(remote, listing, file, progress);
    without_progress = file.size() > before ? 0 : without_progress + 1;
    if (file.size() < listing.bytes && (without_progress == kMaxAttemptsWithoutProgress || attempt == kMaxAttempts)) {
      fail("the download of {} stopped after {} of {}: {}. Run it again to resume", remote.name(),
           format_bytes(file.size()), format_bytes(listing.bytes), cause);
    }
  }
  file.sync();
}

}  // namespace

fs::path pull(const RemoteFile& remote, Progress& progress) {
  const RepoCache cache(remote.repo);
  if (offline()) {
    const auto cached = cache.find(remote);
    if (!cached) fail("{} is not in the cache, and HF_HUB_OFFLINE is set", remote.name());
    return *cached;
  }
  const Listing listing = look_up(remote);
  const fs::path blob = cache.blob(listing.id);
  const fs::path partial = cache.partial_blob(listing.id);
  fs::create_directories(blob.parent_path());
  fs::create_directories(cache.lock(listing.id).parent_path());
  FileHandle lock(cache.lock(listing.id), FileHandle::Mode::kAppend);
  if (!lock.try_lock()) {
    progress.say("pull: waiting for another process that is fetching this file");
    lock.lock();
  }

  if (fs::exists(blob) && matches(blob, listing, progress)) return cache.publish(remote, listing.commit, listing.id);
  if (fs::exists(blob)) progress.say("pull: the cached copy is damaged; fetching it again");
  // What an earlier run left may itself be the damaged part, so a resumed download gets a second try from the start.
  for (bool second_try = fs::exists(partial);; second_try = false) {
    download(remote, listing, partial, progress);
    if (matches(partial, listing, progress)) break;
    fs::remove(partial);
    if (!second_try) fail("the download of {} does not have the hash {}, and was discarded", remote.name(), listing.id);
  }
  fs::rename(partial, blob);
  return cache.publish(remote, listing.commit, listing.id);
}

}  // namespace shohin::hub
