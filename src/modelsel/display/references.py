"""The works that a report's methods paragraph or a verb's help may cite, by the words that cite them."""

import textwrap

from modelsel.shared_options import Documented

REFERENCES = {
    "Akaike 1974": "Akaike, H. (1974). A new look at the statistical model identification. "
    "IEEE Transactions on Automatic Control 19, 716–723.",
    "Barbieri and Berger 2004": "Barbieri, M. M. and Berger, J. O. (2004). Optimal predictive model selection. "
    "The Annals of Statistics 32, 870–897.",
    "Barnard and Rubin 1999": "Barnard, J. and Rubin, D. B. (1999). Small-sample degrees of freedom with multiple "
    "imputation. Biometrika 86, 948–955.",
    "Bates et al. 2015": "Bates, D., Mächler, M., Bolker, B. and Walker, S. (2015). Fitting linear mixed-effects "
    "models using lme4. Journal of Statistical Software 67(1), 1–48.",
    "Belloni et al. 2014": "Belloni, A., Chernozhukov, V. and Hansen, C. (2014). Inference on treatment effects after "
    "selection among high-dimensional controls. The Review of Economic Studies 81, 608–650.",
    "Breiman 1996": "Breiman, L. (1996). Bagging predictors. Machine Learning 24, 123–140.",
    "Bühlmann and Hothorn 2007": "Bühlmann, P. and Hothorn, T. (2007). Boosting algorithms: regularization, "
    "prediction and model fitting. Statistical Science 22, 477–505.",
    "Burnham and Anderson 2002": "Burnham, K. P. and Anderson, D. R. (2002). Model Selection and Multimodel "
    "Inference: A Practical Information-Theoretic Approach, 2nd edition. Springer.",
    "Chen and Chen 2008": "Chen, J. and Chen, Z. (2008). Extended Bayesian information criteria for model selection "
    "with large model spaces. Biometrika 95, 759–771.",
    "Claeskens and Hjort 2008": "Claeskens, G. and Hjort, N. L. (2008). Model Selection and Model Averaging. "
    "Cambridge University Press.",
    "Efron 2004": "Efron, B. (2004). The estimation of prediction error. "
    "Journal of the American Statistical Association 99, 619–632.",
    "Firth 1993": "Firth, D. (1993). Bias reduction of maximum likelihood estimates. Biometrika 80, 27–38.",
    "Freedman 1983": "Freedman, D. A. (1983). A note on screening regression equations. "
    "The American Statistician 37, 152–155.",
    "Friedman et al. 2010": "Friedman, J., Hastie, T. and Tibshirani, R. (2010). Regularization paths for generalized "
    "linear models via coordinate descent. Journal of Statistical Software 33(1), 1–22.",
    "Green 1995": "Green, P. J. (1995). Reversible jump Markov chain Monte Carlo computation and Bayesian model "
    "determination. Biometrika 82, 711–732.",
    "Greven and Kneib 2010": "Greven, S. and Kneib, T. (2010). On the behaviour of marginal and conditional AIC in "
    "linear mixed models. Biometrika 97, 773–789.",
    "Hannan and Quinn 1979": "Hannan, E. J. and Quinn, B. G. (1979). The determination of the order of an "
    "autoregression. Journal of the Royal Statistical Society B 41, 190–195.",
    "Harrell et al. 1996": "Harrell, F. E., Lee, K. L. and Mark, D. B. (1996). Multivariable prognostic models. "
    "Statistics in Medicine 15, 361–387.",
    "Hoerl and Kennard 1970": "Hoerl, A. E. and Kennard, R. W. (1970). Ridge regression: biased estimation for "
    "nonorthogonal problems. Technometrics 12, 55–67.",
    "Hurvich and Tsai 1989": "Hurvich, C. M. and Tsai, C.-L. (1989). Regression and time series model selection in "
    "small samples. Biometrika 76, 297–307.",
    "Johnson and Rossell 2010": "Johnson, V. E. and Rossell, D. (2010). On the use of non-local prior densities in "
    "Bayesian hypothesis tests. Journal of the Royal Statistical Society B 72, 143–170.",
    "Karhunen 2025": "Karhunen, M. (2025). A decision-theoretic approach to model choice. Annals of Data Science. "
    "doi:10.1007/s40745-025-00589-w",
    "Kass and Raftery 1995": "Kass, R. E. and Raftery, A. E. (1995). Bayes factors. "
    "Journal of the American Statistical Association 90, 773–795.",
    "Liang et al. 2008": "Liang, F., Paulo, R., Molina, G., Clyde, M. A. and Berger, J. O. (2008). Mixtures of g "
    "priors for Bayesian variable selection. Journal of the American Statistical Association 103, 410–423.",
    "Mallows 1973": "Mallows, C. L. (1973). Some comments on Cp. Technometrics 15, 661–675.",
    "McQuarrie 1999": "McQuarrie, A. D. (1999). A small-sample correction for the Schwarz SIC model selection "
    "criterion. Statistics & Probability Letters 44, 79–86.",
    "Meinshausen 2007": "Meinshausen, N. (2007). Relaxed lasso. Computational Statistics & Data Analysis 52, 374–393.",
    "Meng and Wong 1996": "Meng, X.-L. and Wong, W. H. (1996). Simulating ratios of normalizing constants via a simple "
    "identity: a theoretical exploration. Statistica Sinica 6, 831–860.",
    "Nakagawa et al. 2017": "Nakagawa, S., Johnson, P. C. D. and Schielzeth, H. (2017). The coefficient of "
    "determination R² and intra-class correlation coefficient from generalized linear mixed-effects models revisited "
    "and expanded. Journal of the Royal Society Interface 14, 20170213.",
    "Satterthwaite 1946": "Satterthwaite, F. E. (1946). An approximate distribution of estimates of variance "
    "components. Biometrics Bulletin 2, 110–114.",
    "Schwarz 1978": "Schwarz, G. (1978). Estimating the dimension of a model. The Annals of Statistics 6, 461–464.",
    "Scott and Berger 2010": "Scott, J. G. and Berger, J. O. (2010). Bayes and empirical-Bayes multiplicity adjustment "
    "in the variable-selection problem. The Annals of Statistics 38, 2587–2619.",
    "Spiegelhalter et al. 2002": "Spiegelhalter, D. J., Best, N. G., Carlin, B. P. and van der Linde, A. (2002). "
    "Bayesian measures of model complexity and fit. Journal of the Royal Statistical Society B 64, 583–639.",
    "Stone 1974": "Stone, M. (1974). Cross-validatory choice and assessment of statistical predictions. "
    "Journal of the Royal Statistical Society B 36, 111–147.",
    "Tibshirani 1996": "Tibshirani, R. (1996). Regression shrinkage and selection via the lasso. "
    "Journal of the Royal Statistical Society B 58, 267–288.",
    "Vaida and Blanchard 2005": "Vaida, F. and Blanchard, S. (2005). Conditional Akaike information for mixed-effects "
    "models. Biometrika 92, 351–370.",
    "White 1980": "White, H. (1980). A heteroskedasticity-consistent covariance matrix estimator and a direct test for "
    "heteroskedasticity. Econometrica 48, 817–838.",
    "Wit et al. 2012": "Wit, E., van den Heuvel, E. and Romeijn, J.-W. (2012). 'All models are wrong...': an "
    "introduction to model uncertainty. Statistica Neerlandica. doi:10.1111/j.1467-9574.2012.00530.x",
    "Wolpert 1992": "Wolpert, D. H. (1992). Stacked generalization. Neural Networks 5, 241–259.",
    "Meng and Rubin 1992": "Meng, X.-L. and Rubin, D. B. (1992). Performing likelihood ratio tests with "
    "multiply-imputed data sets. Biometrika 79, 103–111.",
    "Rubin 1987": "Rubin, D. B. (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.",
    "van Buuren 2018": "van Buuren, S. (2018). Flexible Imputation of Missing Data, 2nd edition. Chapman and Hall/CRC.",
    "Zellner 1986": "Zellner, A. (1986). On assessing prior distributions and Bayesian regression analysis with "
    "g-prior distributions. In Bayesian Inference and Decision Techniques, 233–243. North-Holland.",
    "Zou 2006": "Zou, H. (2006). The adaptive lasso and its oracle properties. "
    "Journal of the American Statistical Association 101, 1418–1429.",
    "Zou and Hastie 2005": "Zou, H. and Hastie, T. (2005). Regularization and variable selection via the elastic net. "
    "Journal of the Royal Statistical Society B 67, 301–320.",
}


def cited(text: str) -> list[str]:
    """The entries that a text cites, in alphabetical order."""
    return sorted((entry for words, entry in REFERENCES.items() if words in text), key=str.casefold)


def with_references(verb: Documented) -> Documented:
    """End a verb's docstring with the works that it cites."""
    entries = [
        textwrap.fill(entry, 116, break_on_hyphens=False) for entry in cited(" ".join((verb.__doc__ or "").split()))
    ]
    verb.__doc__ = f"{verb.__doc__}\n\nReferences\n----------\n" + "\n\n".join(entries)
    return verb
