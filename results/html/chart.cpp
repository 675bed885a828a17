#include "results/html/chart.h"

#include <algorithm>
#include <cmath>

#include "results/words.h"

namespace shohin::results {
namespace {

constexpr double kLeft = 64;
constexpr double kRight = 510;
constexpr double kTop = 10;
constexpr double kBottom = 220;
constexpr size_t kColours = 6;  // The number of colour classes in the style sheet.

// Maps values to coordinates along one axis, whose ends are round numbers.
class Scale {
 public:
  Scale(const Chart::Axis& axis, const std::vector<double>& values, double from, double to)
      : axis_(axis), from_(from), to_(to) {
    const auto [min_value, max_value] = std::ranges::minmax(values);
    if (axis.logarithmic) {
      low_ = std::floor(std::log10(min_value));
      high_ = std::max(std::ceil(std::log10(max_value)), low_ + 1);
      step_ = std::ceil((high_ - low_) / 6);
    } else if (!axis.labels.empty()) {
      high_ = std::max(max_value, 1.0);
      step_ = std::ceil(high_ / 5);
    } else if (max_value > 0) {
      const double decade = std::pow(10, std::floor(std::log10(max_value / 5)));
      step_ = decade * (max_value / decade > 25 ? 10 : max_value / decade > 10 ? 5 : 2);
      high_ = std::ceil(max_value / step_) * step_;
    }
  }

  double place(double value) const { return along(axis_.logarithmic ? std::log10(value) : value); }

  std::vector<std::pair<double, std::string>> ticks() const {
    std::vector<std::pair<double, std::string>> all;
    for (int i = 0; low_ + i * step_ <= high_ + step_ / 100; ++i) {
      const double at = low_ + i * step_;
      const auto index = static_cast<size_t>(std::max(at, 0.0));
      const std::string number = fmt::format("{:g}", axis_.logarithmic ? std::pow(10, at) : at);
      all.emplace_back(along(at), axis_.labels.empty()          ? number
                                  : index < axis_.labels.size() ? axis_.labels[index]
                                                                : "");
    }
    return all;
  }

 private:
  double along(double at) const { return from_ + (to_ - from_) * (at - low_) / (high_ - low_); }

  const Chart::Axis& axis_;
  double from_;
  double to_;
  double low_ = 0;
  double high_ = 1;
  double step_ = 1;
};

std::string grid(const Chart& chart, const Scale& across, const Scale& up) {
  std::string svg;
  for (const auto& [x, label] : across.ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)", x,
        kTop, kBottom, kBottom + 16, as_markup(label));
  }
  for (const auto& [y, label] : up.ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)", y,
        kLeft, kRight, kLeft - 6, as_markup(label));
  }
  return svg +
         fmt::format(
             R"svg(<text x="{}" y="{}" text-anchor="middle">{}</text><text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
             (kLeft + kRight) / 2, kBottom + 36, as_markup(chart.x.title), (kTop + kBottom) / 2,
             as_markup(chart.y.title));
}

}  // namespace

std::string Chart::html() const {
  const auto drawable = [this](const Point& p) {
    return std::isfinite(p.x + p.y) && (p.x > 0 || (p.x == 0 && !x.logarithmic)) &&
           (p.y > 0 || (p.y == 0 && !y.logarithmic));
  };
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Series& each : series) {
    for (const Point& point : each.points) {
      if (drawable(point)) xs.push_back(point.x), ys.push_back(point.y);
    }
  }
  if (xs.empty()) return "";
  const Scale across(x, xs, kLeft, kRight);
  const Scale up(y, ys, kBottom, kTop);
  std::string svg = grid(*this, across, up);
  std::string legend;
  for (size_t i = 0; i < series.size(); ++i) {
    std::string path;
    std::string dots;
    for (const Point& point : series[i].points) {
      if (!drawable(point)) continue;
      path += fmt::format("{:.1f},{:.1f} ", across.place(point.x), up.place(point.y));
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5"><title>{}</title></circle>)",
                          across.place(point.x), up.place(point.y), as_markup(point.hint));
    }
    svg += fmt::format(R"(<g class="c{}"><polyline points="{}"/>{}</g>)", i % kColours, series[i].line ? path : "",
                       series[i].dots ? dots : "");
    legend += fmt::format(R"(<li><b class="c{}">{}</b> {})", i % kColours, series[i].dots ? "●" : "━",
                          as_markup(series[i].name));
  }
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 540 264" role="img" aria-label="{0}">{1}</svg><ul>{2}</ul></figure>)",
      as_markup(title), svg, legend);
}

}  // namespace shohin::results
