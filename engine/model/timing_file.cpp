#include "model/timing_file.h"

#include <cmath>

#include "platform/fail.h"
#include "platform/files.h"
#include "platform/strings.h"

namespace shohin {

TimingFile::TimingFile(std::filesystem::path path, Owner owner)
    : path_(std::move(path)), owner_(owner), timings_(read()) {}

std::map<std::string, TimingFile::Timing> TimingFile::read() const {
  std::map<std::string, Timing> timings;
  try {
    if (!std::filesystem::exists(path_)) return {};
    const std::string text = read_file(path_, kMaxBytes);
    for (const std::string_view line : split(without_byte_order_mark(text), "\r\n")) {
      if (line.starts_with('#')) continue;
      const std::vector<std::string_view> sides = split(line, "=");
      const std::string_view value = sides.size() == 2 ? sides[1] : "";
      const size_t by = value.find(" by ");
      const auto nanoseconds = parse_unsigned(trim(value.substr(0, by)));
      if (!nanoseconds)
        fail("{} is not a tuning file: '{:.80}' is not 'kernel = nanoseconds by variant'", path_.string(), line);
      timings[std::string(sides[0])] = {static_cast<double>(*nanoseconds) / 1e9,
                                        std::string(by == std::string_view::npos ? "" : trim(value.substr(by + 4)))};
    }
  } catch (const std::runtime_error&) {
    if (owner_ == Owner::kUser) throw;
  }
  return timings;
}

std::optional<TimingFile::Timing> TimingFile::find(const std::string& subject) const {
  const auto found = timings_.find(subject);
  return found != timings_.end() ? std::optional(found->second) : std::nullopt;
}

// The time is rounded as it will be in the file, so that this run makes the same choices as later runs.
void TimingFile::set(const std::string& subject, Timing timing) {
  timing.seconds = std::round(timing.seconds * 1e9) / 1e9;
  timings_[subject] = std::move(timing);
}

void TimingFile::save() {
  timings_.merge(read());
  std::string text;
  for (const auto& [subject, timing] : timings_) {
    text += fmt::format("{} = {:.0f}{}{}\n", subject, timing.seconds * 1e9, timing.variant.empty() ? "" : " by ",
                        timing.variant);
  }
  try {
    if (owner_ == Owner::kCache) std::filesystem::create_directories(path_.parent_path());
    AtomicFile file(path_);
    file.write(bytes_of(text));
    file.commit();
  } catch (const std::runtime_error&) {
    if (owner_ == Owner::kUser) throw;
  }
}

}  // namespace shohin
