"""Traffic as a sum of crowds, each with its own days, its own hours and its own fear of rain.

A sum has habits that a random shape lacks. The night before a day off is busy, which gives an
unannounced holiday away before its morning, and a rush can come and go with the school term.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter


class Crowd(NamedTuple):
    size: float
    days: np.ndarray
    hours: np.ndarray
    shyness: float  # How much the weather matters.
    dawn: int = 3  # The hours before this one belong to the evening before.


class Crowds:
    """Crowds in so many `points` a day. Per day, `rest` says how far it is a day off."""

    def __init__(self, dice, points, weekday, rest):
        self.dice, self.points, self.weekday, self.rest = dice, points, weekday, rest
        self.hour = (np.arange(points) + 0.5) * 24 / points + dice.rng.normal(0, 0.8)
        self.working = (weekday < 5) * (1 - rest)

    def traffic(self, unit):
        """How many pass, `[day, point]`. A `unit` is an ordinary surprise."""
        dice, rng, days = self.dice, self.dice.rng, len(self.weekday)
        weather = unit * self._weather() - dice.between(0.05, 0.6) * self._darkness()
        restless = unit * dice.between(0.3, 1.8)
        fickle, total = dice.between(0.2, 0.9), np.full_like(weather, dice.between(0.003, 0.06))
        for crowd in self._crowds():
            mood = dice.wander(dice.between(3, 60), dice.shocks(days))
            mood += fickle * crowd.shyness * dice.shocks(days)
            habit = dice.between(0.02, 0.2) * rng.standard_normal(7)[self.weekday]
            fashion = dice.wander(30, dice.wander(10, rng.standard_normal(days))) / 4
            habit += dice.between(0.03, 0.3) * fashion
            daily = crowd.size * crowd.days * np.exp(habit + (restless * mood).clip(-2, 2))
            early = np.arange(self.points) < crowd.dawn * self.points / 24
            people = np.where(early, np.roll(daily, 1)[:, None], daily[:, None]) * crowd.hours
            total += people * np.exp((crowd.shyness * weather).clip(-3, 1))
        for day in np.flatnonzero(rng.random(days) < dice.between(0.005, 0.2) * (2 - self.working)):
            event = self._peak(rng.uniform(11, 23), 1.2)
            total[day] += event * unit * dice.between(1, 12)
        return total * np.exp(dice.between(0.01, 0.12) * dice.shape(self.points, 0))

    def _crowds(self):
        dice, rng, peak = self.dice, self.dice.rng, self._peak
        working, free, term = self.working, 1 - self.working, self._term()
        sunday, friday = np.maximum(self.weekday == 6, self.rest**2), self.weekday == 4
        weekend = rng.uniform(0.5, 1.5) * (self.weekday == 5) * (1 - sunday)
        weekend += dice.between(0.15, 1.3) * sunday
        # A late concert leaves the same trace as the eve of a holiday, and the rush still comes.
        concerts = rng.random(len(free)) < dice.between(0.002, 0.03)
        eves = np.maximum(np.roll(free, -1) ** 2, concerts * rng.uniform(0.5, 1.5, len(free)))
        eves += dice.between(0.02, 0.4) * np.r_[0.7, 0.8, 1.3, 1.5, 1, 1, 0.5][self.weekday]
        opens, closes = rng.uniform(6, 9.5), rng.uniform(17, 21.5)
        commute = peak(8, 0.7) + rng.uniform(0, 0.6) * peak(12.7, 0.9)
        lectures = self._open(9, 18) * (1 + 0.4 * dice.shape(self.points, 0)).clip(0)

        def up_to(most):
            return most * dice.between(0.08, 1) * dice.chance(0.85)

        return [
            Crowd(1, working, self._open(opens, closes), 1),
            Crowd(1, weekend, self._open(opens + rng.uniform(0.5, 3), closes), 1.3),
            Crowd(up_to(0.5), working, peak(6.5, 0.8), 0.4),  # The early shift.
            Crowd(up_to(3), working * (0.75 + 0.25 * term), commute, 0.6),
            Crowd(up_to(2), working * (1 - rng.uniform(0, 0.6) * friday), peak(17, 1.3), 0.8),
            Crowd(up_to(0.5), working * friday, peak(14.5, 1.5), 1),  # Off early for the weekend.
            Crowd(up_to(2.5), working * term, peak(7.7, 0.3) + 0.4 * peak(14, 1), 0.5),  # Pupils.
            Crowd(up_to(0.8), working * term, lectures, 0.7),
            Crowd(up_to(1.2), free + rng.uniform(0, 0.5) * working, peak(15, 2.3), 2.5),  # Outings.
            Crowd(up_to(0.7), np.ones_like(free), peak(20, 2), 1.8),
            Crowd(up_to(0.6), eves, peak(23, 1.8), 1.2, dawn=8),
            Crowd(up_to(0.4), eves**2, peak(1.5, 1.6), 0.8, dawn=8),
        ]

    def _peak(self, hour, width):
        """A rise and fall near this hour, roughly so many hours wide."""
        rng = self.dice.rng
        away = (self.hour - hour - rng.normal(0, 0.6 * width) + 12) % 24 - 12
        before, after = np.maximum(width * np.exp(rng.normal(0, 0.3, 2)), 8 / self.points)
        return np.exp(-0.5 * np.square(away / np.where(away < 0, before, after)))

    def _open(self, first, last):
        """An uneven plateau between two hours."""
        edges = np.stack([self.hour - first, (last - self.hour) / 2]) / self.dice.between(0.4, 1.2)
        plateau = (1 / (1 + np.exp(-edges))).prod(axis=0)
        return plateau * np.exp(self.dice.between(0.05, 0.3) * self.dice.shape(self.points, 1.5))

    def _term(self):
        """Per day, whether schools are open. Terms last whole weeks, and recur every year."""
        rng = self.dice.rng
        weeks = np.c_[rng.integers(3, 13, 13), rng.choice([1, 2, 2, 2, 3, 6, 7], 13)].ravel()
        year = np.repeat(np.resize([1, 0], len(weeks)), 7 * weeks)[:364]
        start = 7 * rng.integers(52) + self.weekday[0] + rng.choice([0, 0, 0, 5])
        return year[(start + np.arange(len(self.weekday))) % 364]

    def _darkness(self):
        """From 0 by day to 1 by night, as the evenings draw in and out again: `[day, point]`."""
        rng, day = self.dice.rng, np.arange(len(self.weekday))[:, None]
        half_a_day = 6 + rng.uniform(0.8, 2.8) * np.cos(2 * np.pi * (day / 365 + rng.random()))
        return 1 / (1 + np.exp(2 * (half_a_day - np.abs(self.hour - 13))))

    def _weather(self):
        """Good and bad spells, and rain that empties the streets for a while: `[day, point]`."""
        dice, per_hour, count = self.dice, self.points / 24, len(self.weekday) * self.points
        spell, front, shower = (
            dice.wander(hours * per_hour, dice.rng.standard_normal(count))
            for hours in (dice.between(15, 100), dice.between(2, 8), 0.7)
        )
        rain = (0.75 * front + 0.45 * shower - 0.5 * spell - dice.rng.uniform(0.7, 1.5)).clip(0)
        keep = np.exp(-1 / (dice.between(0.2, 1.5) * per_hour))
        wet = lfilter([1 - keep], [1, -keep], np.tanh(rain))
        weather = dice.between(0.3, 1.5) * spell - dice.between(1.5, 12) * wet
        return weather.reshape(-1, self.points)
