"""FL-MobileViT: Sun, Zhang, Liu and Hou, "Research on Improved MobileViT Image Tamper Localization Model".

CMC 80(2), 2024, doi:10.32604/cmc.2024.051705. Equation numbers in this package are that paper's.
Where its text leaves a choice open, `Design` holds ours; docs/fl-mobilevit.md lists them all.
"""
