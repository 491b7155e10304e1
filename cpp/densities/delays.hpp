// The law of a sum of independent whole-numbered delays. A link's parameters are its probabilities
// of a delay of 1 and more, each of which takes from that of 0.
#pragma once

#include <vector>

#include "math/products.hpp"

namespace complik {

/// The law of a sum, from those of its two terms.
inline Vector convolve(const Vector& a, const Vector& b) {
  Vector found = Vector::Zero(a.size() + b.size() - 1);
  for (Index d = 0; d < b.size(); ++d) found.segment(d, a.size()) += b[d] * a;
  return found;
}

/// Entry d is Σ law(u) pull(u + d): the mean of a function of a sum, given the other term.
inline Vector correlate(const Vector& pull, const Vector& law) {
  Vector found(pull.size() - law.size() + 1);
  for (Index d = 0; d < found.size(); ++d) found[d] = pull.segment(d, law.size()).dot(law);
  return found;
}

class TotalDelay {
 public:
  /// `laws` are the links', each from 0 up to `most`.
  TotalDelay(std::vector<Vector> laws, Index most) : laws_(std::move(laws)), most_(most) {
    const Index links = std::ssize(laws_);
    before_.push_back(Vector::Ones(1));
    for (const Vector& law : laws_) before_.push_back(convolve(before_.back(), law));
    slopes_.setZero(size(), links * most);
    Vector after = Vector::Ones(1);
    for (Index j = links - 1; j >= 0; --j) {
      const Vector others = convolve(before_[j], after);
      for (Index d = 1; d <= most; ++d) {
        slopes_.col(j * most + d - 1).segment(d, others.size()) = others;
        slopes_.col(j * most + d - 1).head(others.size()) -= others;
      }
      after = convolve(after, laws_[j]);
    }
  }

  /// The probability of each total.
  const Vector& law() const { return before_.back(); }
  Index size() const { return law().size(); }
  /// Their derivatives, with a column for each parameter.
  const Matrix& slopes() const { return slopes_; }

  /// The Hessian of Σ pull · law. The law is linear in each link, so only pairs of links count.
  Matrix bend(Vector pull) const {
    Matrix lower = Matrix::Zero(slopes_.cols(), slopes_.cols());
    for (Index j = std::ssize(laws_) - 1; j > 0; pull = correlate(pull, laws_[j--])) {
      Vector inner = pull;
      for (Index l = j - 1; l >= 0; inner = correlate(inner, laws_[l--])) {
        const Vector both = correlate(inner, before_[l]);
        for (Index e = 1; e <= most_; ++e) {
          lower.col(l * most_ + e - 1).segment(j * most_, most_).array() =
              (both.segment(e + 1, most_) - both.segment(1, most_)).array() - (both[e] - both[0]);
        }
      }
    }
    return symmetric_from_lower(lower);
  }

 private:
  std::vector<Vector> laws_;
  Index most_;
  /// The law of the sum over the links before each, and over all.
  std::vector<Vector> before_;
  Matrix slopes_;
};

}  // namespace complik
