"""Invented series of every kind, from which the default model learns. No real data is used.

A series is a sum of parts on a logarithmic scale: seasons, special days, slow movements and
noise. Each part is present only sometimes, at a size drawn afresh, so that the network must tell
from the history which of them it is looking at.
"""

import numpy as np
from scipy.signal import lfilter

from pretraining.crowds import Crowds
from pretraining.dice import Dice
from pretraining.seasons import YEAR, Seasons


class Simulator(Dice):
    """Series of `length` bins of `days` days each, from the date `start`."""

    def __init__(self, rng, days, length, start):
        super().__init__(rng, length)
        self.days, self.seasons = days, Seasons(self, days, start)
        # The bins over which slow things happen: a week, two months or a year.
        self.slow = 7 / days if days < 1 else 60 if days == 1 else max(YEAR / days, 3)

    def draw(self):
        """One series, its holidays as far as its user has said, and a bin at which it broke."""
        self.breaks, self.tails = [], self.rng.choice([3, 5, 10, 40])
        of_people = self.days <= 1 and self.chance(0.55 if self.days <= 1 / 24 else 0.15)
        values, holidays = self.footfall() if of_people else self.anything()
        if self.days < 1 and self.chance(0.1):  # Stamped in another time zone, such as UTC.
            values = np.roll(values, round(self.rng.uniform(-0.5, 0.5) / self.days))
        return self.spoil(values), holidays, self.rng.choice(self.breaks or [self.length])

    def footfall(self):
        """Counts of people who pass, ride or order, and the holidays."""
        seasons, unit = self.seasons, self.between(0.025, 0.16)
        # Within a day, the first hours of a holiday are a hard lesson. Two calendars double it.
        calendars = [seasons.special_days(unit) for _ in range(1 + (self.days < 1))]
        listed = np.max([days * rest.any() for days, rest, _ in calendars], axis=0)
        rest = np.max([np.where(rest > 0.7, 1, rest / 1.5) for _, rest, _ in calendars], axis=0)
        points = round(1 / self.days)
        traffic = Crowds(self, max(points, 24 if points > 1 else 8), seasons.weekday, rest).traffic(
            unit
        )
        signal = np.log(traffic.reshape(len(rest) * points, -1).mean(axis=1)[: self.length])
        signal += seasons.per_bin(calendars[0][2]) / 2.5 + seasons.year(unit / 2, 1) + self.trend()
        signal += self.drifts(unit * self.between(0.1, 0.7)) + self.shifts(unit) * self.chance(0.5)
        signal += self.new_habits(unit)
        quietness = np.exp(self.rng.uniform(0, 0.35) * (signal.mean() - signal).clip(-3, 3))
        noise = unit * self.between(0.2, 1.2) * quietness * self.shocks()
        usual = self.between(4, 1500) * (10 if self.days == 1 else 1)
        counts = self.rng.poisson(usual * np.exp((signal + noise).clip(-9, 5)))
        if self.days < 1 and self.chance(0.12):  # Shut at the quietest hours.
            busy = np.resize(np.resize(signal, (28, points)).mean(axis=0), self.length)
            shut = busy <= np.quantile(busy, self.rng.uniform(0.2, 0.55))
            counts = np.where(shut, np.nan if self.chance(0.5) else 0, counts)
        return counts.astype(float), seasons.per_bin(listed) * self.chance(0.4)

    def anything(self):
        """A series of no kind in particular, and the holidays."""
        rng, seasons, unit = self.rng, self.seasons, self.between(0.006, 0.35)
        unrest = self.between(0.003, 1) if self.chance(0.1) else 1  # Some run like clockwork.
        signal = unrest * (self.drifts(unit) + self.trend() + self.bursts(unit)) + self.shifts(unit)
        holidays, closed = np.zeros(self.length), np.zeros(self.length, dtype=bool)
        if self.chance(0.8) and self.days < 200:
            signal += seasons.year(unit, unrest)
        if self.chance(0.12 if unrest == 1 else 0.6):
            signal += self.steady_trend()
        if self.chance(0.06):
            signal += self.cycle(unit)
        if self.chance(0.12) and self.days < 200:  # A season that starts and stops on set dates.
            in_season = (seasons.time / YEAR - rng.random()) % 1 < self.between(0.03, 0.5)
            signal += in_season * self.between(0.2, 2) * rng.choice([1, 1, -1])
            closed = ~in_season & self.chance(0.25) & in_season.any()
        if self.days <= 7:
            listed, rest, effect = seasons.special_days(unit)
            told = self.chance(0.5 if rest.any() else 0.2)
            holidays = seasons.per_bin(listed) * max(self.days, 1) * told
            week = (seasons.hours if self.days < 1 else seasons.weekdays)(unit, rest)
            signal += week + seasons.per_bin(effect) + self.new_habits(unit)
            if self.days <= 1 and self.chance(0.15):
                share = rng.uniform(0.1, 0.65 if self.days < 1 else 0.3)
                closed |= week <= np.quantile(week, share)
        return self.observe(signal, unrest * unit, closed), holidays

    def drifts(self, unit):
        """Departures that fade quickly, slowly or never."""
        total = np.zeros(self.length)
        for memory in (self.between(0.5, 12), self.between(2, 3 * self.slow)):
            if self.chance(0.65):
                total += unit * self.between(0.15, 2.5) * self.wander(memory, self.shocks())
        if self.chance(0.25):  # Smooth, as temperatures and the economy are.
            inner, outer = self.between(0.7, 6), self.between(3, 60)
            smooth = self.wander(outer, self.wander(inner, self.shocks())) / np.sqrt(2 * inner)
            total += min(unit * self.between(1, 8), 0.5) * smooth
        if self.chance(0.7):
            stride = min(unit * self.between(0.1, 2.5) / np.sqrt(self.slow), 0.12)
            total += stride * self.shocks().cumsum()
        return total

    def trend(self):
        """Growth whose pace wanders, and which is more often upwards."""
        if not self.chance(0.75 if self.days > 20 else 0.4):
            return 0
        pace = self.between(0.1, 1.2) * self.wander(self.between(0.4, 15) * self.slow)
        pace += self.rng.normal(0.55, 0.65)
        size = self.between(0.006, 0.15) * (1 if self.days > 1 else 0.4)
        growth = (size / self.slow * pace).cumsum()
        return np.sign(growth) * np.log1p(np.abs(growth)) if self.chance(0.5) else growth

    def steady_trend(self):
        """Growth or decline that keeps its pace, by an amount or by a percentage."""
        progress = np.linspace(0, 1, self.length)[:: self.rng.choice([1, 1, 1, -1])]
        size = self.between(0.2, 6 if self.days > 7 else 3)
        return np.log1p(np.expm1(size) * progress) if self.chance(0.65) else size * progress

    def shifts(self, unit):
        """A few sudden changes of level."""
        if not self.chance(0.35):
            return 0
        size, count = min(unit * self.between(1, 25), 0.9), self.between(1, 6)
        if self.chance(0.15):  # A site is enlarged, or loses its main customer.
            size, count = self.between(0.6, 2.2), 1
        happen = self.rng.random(self.length) < count / self.length
        self.breaks += [*np.flatnonzero(happen)]
        return (size * self.rng.standard_normal(self.length) * happen).cumsum()

    def new_habits(self, unit):
        """Part of the week changes, for good or for a spell: a shop opens on Sundays, say."""
        rng, total = self.rng, np.zeros(self.length)
        for _ in range(rng.choice([0, 0, 0, 1, 1, 3]) * (self.days <= 1)):
            few, most = ([rng.integers(7)], [6], [5, 6]), (range(5), range(7))
            at_some_hours = self.days < 1 and self.chance(0.8)
            choices = few + 4 * most if at_some_hours else few
            part = np.isin(self.seasons.weekday, choices[rng.integers(len(choices))])
            part = self.seasons.per_bin(part)
            if at_some_hours:
                since = (24 * self.seasons.time - rng.uniform(4, 21)) % 24
                part &= since < max(self.between(0.7, 6), 24 * self.days)
            date = rng.integers(self.length)
            self.breaks.append(date)
            size = min(unit * self.between(2, 15), 1.5) * rng.choice([-1, 1])
            spell = self.between(1 if at_some_hours else 4, 20) if self.chance(0.4) else np.inf
            elapsed = self.seasons.time - date * self.days
            part &= ((elapsed >= 0) & (elapsed < spell)) == self.chance(0.5)
            total += part * (-7 if self.chance(0.15) else size)
        return total

    def bursts(self, unit):
        """Rain, news and strikes: sudden, one-sided and soon over."""
        total = np.zeros(self.length)
        for _ in range(self.chance(0.2) if self.days > 20 else self.rng.choice([0, 0, 0, 1, 1, 2])):
            starts = self.rng.random(self.length) < self.between(0.002, 0.1)
            sizes = unit * self.between(1, 10) * self.rng.exponential(size=self.length) * starts
            fading = np.exp(-1 / self.between(0.2, 4 / min(self.days * 6, 1)))
            total += self.rng.choice([-1, 1]) * lfilter([1], [1, -fading], sizes).clip(max=3)
        return total

    def cycle(self, unit):
        """A cycle of two or four weeks, or one that no calendar has."""
        weeks = self.days == 1 and self.chance(0.6)
        points = self.rng.choice([14, 28]) if weeks else round(self.between(2, 40))
        turns = np.resize(self.shape(points, self.rng.uniform(0, 2.5)), self.length)
        return min(unit * self.between(1, 15), 0.7) * turns

    def observe(self, signal, unit, closed):
        """Turn the signal into measurements, amounts, counts, or sales that are mostly 0."""
        rng, signal = self.rng, (signal - np.median(signal)).clip(-7, 7)
        swings = np.exp(self.between(0.02, 0.5) * self.wander(self.between(3, 3 * self.slow)))
        noise = (unit * self.between(0.1, 1.3) * self.shocks() * swings).clip(-4, 4)
        kind = rng.random()
        if kind < 0.08:
            return signal + noise
        if kind < 0.46:
            values = np.exp(signal + noise)
        elif kind < 0.56:
            values = (1 + rng.uniform(0.3, 1.2) * (signal + noise)).clip(0)
        elif kind < 0.87:
            values = rng.poisson(self.between(0.3, 2000) * np.exp(signal + noise * rng.random()))
        else:
            interest = self.between(0.1, 1) * self.wander(self.between(0.5, 6) * self.slow)
            orders = rng.poisson(self.between(0.04, 5) * np.exp(signal + interest))
            usual_size, variety = self.between(0.5, 15), self.between(0.2, 1.3)
            sizes = usual_size * np.exp(variety * rng.standard_normal(self.length))
            values = np.ceil(orders * sizes) if self.chance(0.9) else orders > 0
        return np.where(closed, np.nan if self.chance(0.35) else 0, values).astype(float)

    def spoil(self, values):
        """Typing errors, outages and stock-outs."""
        if self.chance(0.12):
            slips = self.rng.integers(self.length, size=self.length // 300 + 1)
            values[slips] *= self.rng.choice([0, 0, 3, 10])
        if self.chance(0.15):
            blank = self.rng.choice([np.nan, 0])
            for start in self.rng.integers(self.length, size=self.rng.integers(1, 4)):
                end = start + int(self.between(1, self.length / 8))
                values[start:end] = blank
                self.breaks.append(end)
        if self.chance(0.05):
            values[self.rng.random(self.length) < self.between(0.01, 0.4)] = np.nan
        return values
