#pragma once

#include <string>
#include <vector>

namespace shohin::results {

// A chart of lines and points, as inline SVG. All its texts are plain.
struct Chart {
  struct Point {
    double x = 0;
    double y = 0;
    std::string hint;
  };
  struct Series {
    std::string name;
    std::vector<Point> points;
    bool line = true;
    bool dots = false;
  };
  struct Axis {
    std::string title;
    bool logarithmic = false;
    std::vector<std::string> labels;  // If any, they stand at 0, 1, 2 and so on, in place of numbers.
  };

  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;

  // Empty if there is no point that can be drawn.
  std::string html() const;
};

}  // namespace shohin::results
